// Where sources deliver events. All times are CLOCK_MONOTONIC nanoseconds.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "schema/event_class.h"

namespace weft {

// One program image in one process: exec makes a new one with the same pid.
struct ProcessInfo {
  enum class Origin : uint8_t { kExec, kFork, kAttach };

  uint32_t index = 0;  // Counts from 0, in the order of first declaration.
  int32_t pid = 0;
  int32_t parent_pid = 0;
  Origin origin = Origin::kExec;
  std::string name;
  std::vector<std::string> command;
  uint64_t start_time = 0;           // When its recording began.
  std::optional<uint64_t> end_time;  // When it exited or called exec, if it did.
  std::optional<int> exit_code;      // Known only for the recorder's own children.
  std::optional<int> signal;
  std::optional<uint64_t> untraced_time;  // When its recording ended, if it ran on.

  // Nothing is known of it after this.
  uint64_t LastTime() const { return end_time.value_or(untraced_time.value_or(UINT64_MAX)); }
};

inline constexpr uint32_t kUnknownCpu = UINT32_MAX;
inline constexpr size_t kMaxPacketContent = size_t{1} << 20;

// Consecutive events of one process, in strictly rising time. Packets may overlap in time, and one
// thread's events may be spread over overlapping packets.
struct Packet {
  uint32_t process = 0;  // ProcessInfo::index
  uint32_t cpu = kUnknownCpu;
  uint64_t begin_time = 0;  // Of the first event.
  uint64_t end_time = 0;    // Of the last.
  uint32_t event_count = 0;
  Bytes content;  // At most kMaxPacketContent.
  uint32_t channel = 0;
};

// `lost` events of one process, of any of its threads, were lost between two times. A count of 0
// means that the number is unknown: every sink keeps such a gap like any other.
struct Gap {
  uint32_t process = 0;
  uint32_t cpu = kUnknownCpu;
  uint64_t begin_time = 0;
  uint64_t end_time = 0;
  uint64_t lost = 0;
  uint32_t channel = 0;
};

// Some of a trace's streams, under one name and one limit.
struct ChannelInfo {
  uint32_t index = 0;  // Counts from 0, in the order of declaration.
  std::string name;
  uint64_t file_size = 0;   // A stream goes on in a new file before it passes this. Or 0.
  uint64_t file_count = 0;  // Of each stream, the newest so many files are kept. Or 0.
};

struct SinkTotals {
  uint64_t events = 0;  // Stored.
  uint64_t lost = 0;
  uint64_t bytes = 0;
};

// A class and a process are declared before their first packet. After an error, what was stored
// before it stays readable, and events that could not be stored count as lost.
class TraceSink {
 public:
  virtual ~TraceSink() = default;

  // Before any packet. A sink that is told of no channel has one, without limits.
  virtual Result<> DeclareChannel(const ChannelInfo& /*channel*/) { return {}; }
  // Ids count from 0, in the order of declaration.
  virtual Result<> DeclareClass(uint32_t id, const EventClass& event) = 0;
  // Declaring an index again replaces what was said of it.
  virtual Result<> DeclareProcess(const ProcessInfo& process) = 0;
  // Nothing more will be said of this process, so what is remembered of it can go.
  virtual void ReleaseProcess(uint32_t /*process*/) {}
  virtual Result<> NameThread(uint32_t process, int32_t tid, const std::string& name) = 0;
  // Something that a reader of the trace must know, such as a missed start.
  virtual Result<> AddNotice(const std::string& text) = 0;
  virtual Result<> WritePacket(const Packet& packet) = 0;
  virtual Result<> WriteGap(const Gap& gap) = 0;
  // Ends a pass over all sources. Later events are newer than `time`, apart from a rare one that
  // was being written just then.
  virtual Result<> Advance(uint64_t time) = 0;
  virtual Result<> Close(uint64_t time) = 0;

  virtual SinkTotals Totals() const = 0;
};

}  // namespace weft
