// Puts packets that come one by one into time order, under one catalog.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "ctf/metadata.h"
#include "follow/follow.h"
#include "schema/event_shape.h"

namespace weft::follow {

// One trace's own numbers and clock.
struct Origin {
  uint64_t time_shift = 0;
  std::vector<uint32_t> classes;
  std::unordered_map<uint32_t, uint32_t> processes;
};

class GrowingTrace {
 public:
  explicit GrowingTrace(Follower& follower) : follower_(follower) {}

  // It may repeat what was added before. The origin lasts as long as this object.
  Origin& AddMetadata(const ctf::Metadata& metadata);
  // `head` is sound, and `body` matches it.
  void AddPacket(const Origin& origin, const ctf::PacketHead& head, std::vector<uint8_t> body);
  void AddGap(const Gap& gap) { gaps_.emplace(gap.begin_time, gap); }

  // Visits what is no later than `time`. Returns false if the follower has had enough.
  Result<bool> Release(uint64_t time);

 private:
  struct Held {
    const Origin* origin;
    ctf::PacketHead head;
    std::vector<uint8_t> body;
    size_t offset = 0;
    uint64_t time = 0;  // Of the event at `offset`, as stored.
  };

  // Returns false at the end of the packet.
  bool TakeEvents(Held& held, uint64_t limit);
  Gap WithinTrace(Gap gap) const;

  Follower& follower_;
  Catalog catalog_;
  std::vector<EventShape> shapes_;
  std::map<ctf::Uuid, Origin> origins_;
  std::map<ctf::Uuid, int64_t> boot_offsets_;
  bool has_changed_ = true;
  bool has_begun_ = false;
  std::multimap<uint64_t, Held> held_;  // By the next event's time.
  std::multimap<uint64_t, Gap> gaps_;
  std::vector<Event> events_;
};

}  // namespace weft::follow
