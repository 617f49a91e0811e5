// The sink of a snapshot session. Rings are emptied into it for a snapshot, or when their process
// ends, and it keeps the newest of that: so snapshots overlap, and hold a crash's last events.
#pragma once

#include <deque>
#include <map>

#include "schema/event_shape.h"
#include "schema/trace_sink.h"

namespace weft::sessions {

class FlightMemory final : public TraceSink {
 public:
  // Of all processes that have ended together. The last one is kept whatever its size.
  static constexpr uint64_t kMaxEndedBytes = uint64_t{64} << 20;
  static constexpr size_t kMaxEndedProcesses = 4096;

  // After the channel is declared. With `overwrites`, a gap in a ring means that it has come round,
  // so what is kept from before that goes too.
  void SetLimit(uint32_t channel, uint64_t bytes_per_ring, bool overwrites);
  // The processes that were let go while they ran count as ended from now on.
  void AgeReleased();
  void Clear();

  // Of the first event that a snapshot would hold, or `now`. `max_bytes` is 0 for no limit.
  uint64_t StartTime(uint64_t max_bytes, uint64_t now) const;
  // All that came before `start_time` is counted as lost at that time.
  void Replay(TraceSink& sink, uint64_t start_time) const;
  uint64_t bytes() const;
  // SnapshotKey::recorder.
  uint64_t key() const { return key_; }

  Result<> DeclareChannel(const ChannelInfo& channel) override;
  Result<> DeclareClass(uint32_t id, const EventClass& event) override;
  Result<> DeclareProcess(const ProcessInfo& process) override;
  void ReleaseProcess(uint32_t process) override;
  Result<> NameThread(uint32_t process, int32_t tid, const std::string& name) override;
  Result<> AddNotice(const std::string& text) override;
  Result<> WritePacket(const Packet& packet) override;
  Result<> WriteGap(const Gap& gap) override;
  Result<> Advance(uint64_t /*time*/) override { return {}; }
  Result<> Close(uint64_t /*time*/) override { return {}; }
  SinkTotals Totals() const override { return {}; }

 private:
  // A packet, or with no content a gap.
  struct Item {
    uint64_t begin_time = 0;
    uint64_t end_time = 0;
    uint64_t count = 0;
    std::vector<uint8_t> content;

    uint64_t size() const;
  };
  struct Ring {
    std::deque<Item> items;
    uint64_t bytes = 0;
    Item gone;  // A gap for all that was dropped from the front.
  };
  struct Process {
    ProcessInfo info;
    std::map<int32_t, std::string> thread_names;
    std::map<std::pair<uint32_t, uint32_t>, Ring> rings;  // By channel and CPU.
    bool is_released = false;
    bool is_aged = false;

    uint64_t bytes() const;
  };
  struct Channel {
    ChannelInfo info;
    uint64_t limit = 0;
    bool overwrites = false;
    Item gone;  // The events of processes that are forgotten.
  };

  void Add(uint32_t process, uint32_t channel, uint32_t cpu, Item item);
  void Age(Process& process);
  // The part of a packet from `time` on.
  Packet From(const Item& item, uint64_t time) const;
  uint64_t BytesFrom(uint64_t time) const;

  static uint64_t NewKey();

  uint64_t key_ = NewKey();
  std::vector<Channel> channels_;
  std::vector<EventClass> classes_;
  std::vector<EventShape> shapes_;
  std::map<uint32_t, Process> processes_;
  std::deque<uint32_t> ended_;
  uint64_t ended_bytes_ = 0;
  std::deque<std::string> notices_;
};

}  // namespace weft::sessions
