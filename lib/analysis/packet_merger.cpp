#include "analysis/packet_merger.h"

#include <algorithm>
#include <queue>

namespace weft::analysis {
namespace {

constexpr size_t kBatchSize = 8192;
constexpr size_t kMaxSpareBuffers = 32;

}  // namespace

void PacketMerger::Add(const Packet& packet) {
  if (packet.event_count == 0) return;
  Held& held = held_.emplace_back();
  if (!spare_buffers_.empty()) {
    held.bytes = std::move(spare_buffers_.back());
    spare_buffers_.pop_back();
  }
  held.bytes.assign(packet.content.begin(), packet.content.end());
  held.rest = packet;
  held.rest.content = held.bytes;
}

bool PacketMerger::TakeEvents(Packet& rest, uint64_t limit, std::span<const EventShape> shapes) {
  Packet packet = rest;
  const uint8_t* next = packet.content.data();
  const uint8_t* const end = next + packet.content.size();
  size_t size = batch_size_;
  bool is_whole = true;
  while (packet.event_count > 0) {
    EventHeader header;
    const uint8_t* const body = ReadEventHeader(next, end, packet.begin_time, header);
    const uint8_t* const body_end = body != nullptr && header.class_id < shapes.size()
                                        ? shapes[header.class_id].Skip(body, end)
                                        : nullptr;
    is_whole = body_end != nullptr;
    if (!is_whole) break;
    packet.begin_time = header.time;
    if (header.time > limit || size == kBatchSize) break;
    batch_[size++] = {header.time,     body,           static_cast<uint32_t>(body_end - body),
                      header.class_id, packet.process, static_cast<int32_t>(header.tid),
                      header.frame,    packet.cpu};
    next = body_end;
    --packet.event_count;
  }
  packet.content = Bytes(next, end);
  rest = packet;
  batch_size_ = size;
  return is_whole;
}

std::vector<Gap> PacketMerger::Drain(uint64_t time, std::span<const EventShape> shapes,
                                     EventVisitor& visitor) {
  batch_.resize(kBatchSize);
  const auto visit_batch = [&] {
    visitor.OnEvents({batch_.data(), std::exchange(batch_size_, 0)});
  };
  const auto later = [](const Packet* a, const Packet* b) { return a->begin_time > b->begin_time; };
  std::priority_queue<Packet*, std::vector<Packet*>, decltype(later)> queue;
  for (Held& held : held_) queue.push(&held.rest);
  std::ranges::sort(gaps_, std::greater(), &Gap::begin_time);

  std::vector<Gap> malformed;
  for (;;) {
    const uint64_t next_event = queue.empty() ? UINT64_MAX : queue.top()->begin_time;
    const uint64_t next_gap = gaps_.empty() ? UINT64_MAX : gaps_.back().begin_time;
    if (next_gap < next_event && next_gap <= time) {
      visit_batch();
      visitor.OnGap(gaps_.back());
      gaps_.pop_back();
      continue;
    }
    if (queue.empty() || next_event > time) break;
    Packet& rest = *queue.top();
    queue.pop();
    const uint64_t limit =
        std::min({time, next_gap, queue.empty() ? UINT64_MAX : queue.top()->begin_time});
    if (!TakeEvents(rest, limit, shapes)) {
      malformed.push_back({rest.process, rest.cpu, rest.begin_time, rest.end_time,
                           std::exchange(rest.event_count, 0)});
      visit_batch();
      visitor.OnGap(malformed.back());
    }
    if (batch_size_ == kBatchSize) visit_batch();
    if (rest.event_count > 0) queue.push(&rest);
  }
  visit_batch();

  for (Held& held : held_) {
    if (held.rest.event_count == 0 && spare_buffers_.size() < kMaxSpareBuffers) {
      spare_buffers_.push_back(std::move(held.bytes));
    }
  }
  std::erase_if(held_, [](const Held& held) { return held.rest.event_count == 0; });
  return malformed;
}

}  // namespace weft::analysis
