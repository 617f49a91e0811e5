#include "ctf/packet_splitter.h"

#include <algorithm>
#include <queue>

namespace weft::ctf {
namespace {

constexpr uint64_t kInUse = UINT64_MAX;

// Moves one event from the rest to the piece. What cannot be walked moves as a whole.
void PassEvent(Packet& rest, Packet& piece, std::span<const EventShape> shapes) {
  const uint8_t* end = rest.content.data() + rest.content.size();
  EventHeader header;
  const uint8_t* next = ReadEventHeader(rest.content.data(), end, rest.begin_time, header);
  next = next != nullptr && header.class_id < shapes.size()
             ? shapes[header.class_id].Skip(next, end)
             : nullptr;
  if (next != nullptr && rest.event_count > 1 &&
      ReadEventHeader(next, end, rest.begin_time, header) != nullptr &&
      header.time >= rest.begin_time && header.time <= rest.end_time) {
    piece.end_time = rest.begin_time;
    ++piece.event_count;
    --rest.event_count;
    rest.begin_time = header.time;
    rest.content = Bytes(next, end);
    return;
  }
  piece.end_time = rest.end_time;
  piece.event_count += rest.event_count;
  rest.event_count = 0;
  rest.content = Bytes(end, end);
}

}  // namespace

Packet TakeFront(Packet& rest, std::span<const EventShape> shapes, uint64_t time, size_t size) {
  Packet piece = rest;
  if (rest.end_time < time && rest.content.size() <= size) {
    rest.event_count = 0;
    return piece;
  }
  piece.event_count = 0;
  const uint8_t* const start = rest.content.data();
  while (rest.event_count > 0 && rest.begin_time < time) {
    Packet shorter = rest;
    Packet longer = piece;
    PassEvent(shorter, longer, shapes);
    if (piece.event_count > 0 && static_cast<size_t>(shorter.content.data() - start) > size) break;
    rest = shorter;
    piece = longer;
  }
  piece.content = Bytes(start, rest.content.data());
  return piece;
}

void PacketSplitter::Hold(const Packet& packet) {
  Held& held = held_.emplace_back();
  held.bytes.assign(packet.content.begin(), packet.content.end());
  held.rest = packet;
  held.rest.content = held.bytes;
  held_bytes_ += sizeof held + held.bytes.size();
}

void PacketSplitter::Flush(std::span<const EventShape> shapes, const TakePiece& take) {
  const auto later = [](const Held* a, const Held* b) {
    return a->rest.begin_time > b->rest.begin_time;
  };
  std::priority_queue<Held*, std::vector<Held*>, decltype(later)> queue;
  for (Held& held : held_) queue.push(&held);
  while (!queue.empty()) {
    Held& held = *queue.top();
    queue.pop();
    if (held.piece.event_count == 0) GiveLane(held, take);
    const uint64_t limit = queue.empty() ? UINT64_MAX : queue.top()->rest.begin_time;
    do {
      PassEvent(held.rest, held.piece, shapes);
    } while (held.rest.event_count > 0 && held.rest.begin_time <= limit);
    if (held.rest.event_count > 0) {
      queue.push(&held);
    } else {
      EndPiece(held, take);
    }
  }
  held_.clear();
  held_bytes_ = 0;
}

void PacketSplitter::GiveLane(Held& held, const TakePiece& take) {
  if (active_.size() >= width_) {
    // Interrupting the packet that stays idle longest makes the fewest pieces.
    EndPiece(**std::ranges::max_element(active_, {}, [](Held* h) { return h->rest.begin_time; }),
             take);
  }
  const auto free = std::ranges::find_if(
      lane_free_from_, [&](uint64_t time) { return time <= held.rest.begin_time; });
  held.lane = free - lane_free_from_.begin();
  if (free == lane_free_from_.end()) lane_free_from_.emplace_back();
  lane_free_from_[held.lane] = kInUse;
  active_.push_back(&held);
  held.piece = held.rest;
  held.piece.event_count = 0;
}

void PacketSplitter::EndPiece(Held& held, const TakePiece& take) {
  held.piece.content = Bytes(held.piece.content.data(), held.rest.content.data());
  take(held.lane, held.piece);
  lane_free_from_[held.lane] = held.piece.end_time;
  held.piece.event_count = 0;
  std::erase(active_, &held);
}

}  // namespace weft::ctf
