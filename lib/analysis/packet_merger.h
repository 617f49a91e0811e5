// Puts the packets that a sink receives in time order, for analysis at trace time.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "schema/event.h"
#include "schema/event_shape.h"

namespace weft::analysis {

class PacketMerger {
 public:
  // Copies the packet.
  void Add(const Packet& packet);
  void Add(const Gap& gap) { gaps_.push_back(gap); }

  // Visits what is held, up to `time`. `shapes` is by class id. Returns a gap for the rest of each
  // packet that turned out to be malformed.
  std::vector<Gap> Drain(uint64_t time, std::span<const EventShape> shapes, EventVisitor& visitor);

 private:
  struct Held {
    std::vector<uint8_t> bytes;
    Packet rest;
  };

  // Takes events up to `limit`. Returns false if the packet is malformed.
  bool TakeEvents(Packet& rest, uint64_t limit, std::span<const EventShape> shapes);

  std::vector<Held> held_;
  std::vector<Gap> gaps_;
  std::vector<std::vector<uint8_t>> spare_buffers_;
  std::vector<Event> batch_;
  size_t batch_size_ = 0;
};

}  // namespace weft::analysis
