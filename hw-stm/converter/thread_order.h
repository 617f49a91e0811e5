// Keeps the times of a thread's events in the order of the stream. A signal can give a thread a
// second lane, whose blocks end at other moments, and timestamps cannot be relied on to interleave
// the two: the counter may have stopped, and no sum covers them.
//
// It remembers *stretches*, amid which the thread can have no other event. Between two it leaves a
// nanosecond for each record, so whatever is delivered later has room.
#pragma once

#include <map>
#include <span>
#include <utility>

#include "converter/held_event.h"

namespace weft::stm {

class ThreadOrder {
 public:
  // Moves the rising times of one lane's events no further than it must. Refuses them if any is
  // amid a stretch, which takes one that came on another thread's channel.
  bool Fit(uint64_t image, uint32_t tid, std::span<HeldEvent> events);

 private:
  using Thread = std::pair<uint64_t, uint32_t>;
  struct Stretch {
    uint64_t first_ordinal = 0;
    uint64_t first_time = 0;
    uint64_t last_time = 0;
  };

  bool IsAmidStretch(Thread thread, std::span<const HeldEvent> events) const;
  // Returns how many of the first events make one stretch.
  size_t FitStretch(Thread thread, std::span<HeldEvent> events);

  std::map<std::pair<Thread, uint64_t>, Stretch> stretches_;  // By their last ordinals.
};

}  // namespace weft::stm
