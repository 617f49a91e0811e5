// Fits many packets that overlap in time into few streams.
//
// A packet belongs to one process, and a stream's packets cannot overlap. But no more processes run
// at once than there are CPUs, so packets that overlap are mostly idle by turns. They are cut
// between events into pieces, which share a few lanes.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "schema/event_shape.h"
#include "schema/trace_sink.h"

namespace weft::ctf {

// Takes from the front of `rest` the events before `time`, as many as fit in `size` bytes but at
// least one. What cannot be walked stays together.
Packet TakeFront(Packet& rest, std::span<const EventShape> shapes, uint64_t time, size_t size);

class PacketSplitter {
 public:
  // Takes a piece for a lane. Lanes count from 0, and the pieces of each come in time order.
  using TakePiece = std::function<void(uint32_t lane, const Packet& piece)>;

  // `width` is how many packets may be in progress at once.
  explicit PacketSplitter(size_t width) : width_(width) {}

  // Copies the packet.
  void Hold(const Packet& packet);
  size_t held_bytes() const { return held_bytes_; }

  // Hands out all that is held. `shapes` is indexed by class id.
  void Flush(std::span<const EventShape> shapes, const TakePiece& take);

 private:
  struct Held {
    std::vector<uint8_t> bytes;
    Packet rest;   // The events not yet passed.
    Packet piece;  // Those passed since it got its lane.
    uint32_t lane = 0;
  };

  void GiveLane(Held& held, const TakePiece& take);
  void EndPiece(Held& held, const TakePiece& take);

  size_t width_;
  std::vector<Held> held_;
  size_t held_bytes_ = 0;
  std::vector<Held*> active_;
  std::vector<uint64_t> lane_free_from_;
};

}  // namespace weft::ctf
