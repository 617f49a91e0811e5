// Merges the streams of a trace into batches of events in time order.
#pragma once

#include <cstdint>
#include <memory>
#include <queue>
#include <vector>

#include "ctf/event_reader.h"

namespace weft::ctf {

using PacketBuffer = std::shared_ptr<std::vector<uint8_t>>;

struct EventBatch {
  static constexpr size_t kCapacity = 16384;

  std::vector<Event> events;
  size_t count = 0;
  std::vector<std::pair<size_t, Gap>> gaps;  // Each with the number of events before it.
  std::vector<PacketBuffer> buffers;         // Keep the events' bodies alive.
  double progress = 0;
};

class EventMerger {
 public:
  // Only reads `trace`.
  EventMerger(const Trace& trace, const ReadOptions& options);
  EventMerger(const EventMerger&) = delete;

  // Replaces what `batch` held. Returns false if there is nothing after this batch.
  bool Fill(EventBatch& batch);

  const std::vector<Damage>& damage() const { return damage_; }

 private:
  // What the inner loop needs to know of a class id.
  struct ClassEntry {
    static constexpr uint32_t kVaries = UINT32_MAX;
    uint32_t index;
    uint32_t size;
  };

  struct Source {
    const Chunk* chunk;
    const std::vector<ClassEntry>* classes;
    StreamCursor cursor;
    PacketAt packet;
    PacketBuffer buffer;  // Null until the merge reaches the packet.
    const uint8_t* next = nullptr;
    const uint8_t* end = nullptr;
    uint64_t time = 0;  // Of the event at `next`.
    uint32_t events_left = 0;
    uint32_t process = 0;    // In the catalog.
    uint64_t pinned_by = 0;  // The number of the last batch that holds `buffer`.
    bool keeps_file_open = false;
  };

  struct LaterGap {
    bool operator()(const Gap& a, const Gap& b) const { return a.begin_time > b.begin_time; }
  };

  uint64_t Since(const Source& source) const {
    return std::max(options_.since, source.chunk->since);
  }
  uint64_t Until(const Source& source) const {
    return std::min(options_.until, source.chunk->until);
  }
  bool FindPacket(Source& source);
  bool LoadPacket(Source& source);
  // Takes the events up to `limit`. Returns false at the end of the packet.
  bool TakeEvents(Source& source, uint64_t limit, EventBatch& batch);
  const Gap* NextGap() const;
  void TakeGap(EventBatch& batch);
  bool Wants(uint32_t process) const;
  void SiftDown();

  const Trace& trace_;
  const ReadOptions& options_;
  std::vector<std::vector<ClassEntry>> classes_;  // By chunk.
  std::vector<Source> sources_;
  std::vector<Source*> heap_;  // The earliest first.
  size_t next_gap_ = 0;
  std::priority_queue<Gap, std::vector<Gap>, LaterGap> damage_gaps_;
  std::vector<Damage> damage_;
  std::vector<PacketBuffer> spare_buffers_;
  size_t open_files_ = 0;
  uint64_t batch_number_ = 0;
  uint64_t loaded_bytes_ = 0;
};

}  // namespace weft::ctf
