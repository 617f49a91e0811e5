// What the chunks of one trace have in common.
//
// They share a uuid, so babeltrace2 reads them as one trace, and a stream's counters go on from one
// chunk to the next. Two chunks are open during a rotation, so a stream is lent to one at a time.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_set>
#include <vector>

#include "ctf/notes.h"
#include "schema/event_shape.h"
#include "schema/session_output.h"

namespace weft::ctf {

// Each stream has one use. Were they shared, whole packets would take the streams that were added
// for pieces, and each pass would have to add more.
enum class StreamUse : uint8_t { kWhole, kPieces, kGaps };

// Members() lists what must be kept for writing to go on in another process.
struct StreamCounters {
  uint64_t id = 0;
  uint32_t channel = 0;
  StreamUse use = StreamUse::kWhole;
  uint64_t sequence = 0;
  uint64_t discarded = 0;
  uint64_t last_time = 0;

  auto Members() { return std::tie(id, channel, use, sequence, discarded, last_time); }
};

struct StoredFile {
  std::string name;
  uint64_t first_sequence = 0;
  uint64_t size = 0;
  uint64_t packets = 0;
  uint64_t events = 0;
  uint64_t lost = 0;
  uint64_t gaps = 0;
  std::unordered_set<uint32_t> processes;  // Only where files get removed.

  auto Members() { return std::tie(name, first_sequence, size, packets, events, lost, gaps); }
};

// Hears of all that is written, for those who follow a trace as it grows.
class WriterObserver {
 public:
  virtual ~WriterObserver() = default;
  virtual void OnMetadata(std::string_view blocks) = 0;
  // `file` in `folder` now ends with this packet.
  virtual void OnPacket(const std::string& folder, const StoredFile& file, const PacketHead& head,
                        uint64_t lost) = 0;
  virtual void OnMoved(const std::string& from, const std::string& to) = 0;
};

struct Lineage {
  TraceNote trace;
  std::vector<ChannelInfo> channels;
  std::vector<EventShape> shapes;  // By class id.
  std::vector<StreamCounters> idle_streams;
  uint64_t next_stream_id = 0;
  WriterObserver* observer = nullptr;
};

// A new trace of this machine.
TraceNote DescribeTrace(uint64_t start_time, SnapshotKey snapshot = {});
int64_t MeasureEpochOffset();

}  // namespace weft::ctf
