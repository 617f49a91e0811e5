// When a consumer looks at its rings. Writers never wake it, which would cost them a system call,
// so it looks often while they are busy, and then less and less.
#pragma once

#include <algorithm>
#include <cstdint>

namespace weft::recording {

inline constexpr uint64_t kFlushPeriod = 50'000'000;

class Pace {
 public:
  void Note(bool busy) {
    pause_ = busy ? 0 : std::clamp(pause_ + pause_ / 4, kShortest, kFlushPeriod);
  }

  // In nanoseconds. Looking at many idle slots takes time, and so is done less often.
  uint64_t Pause(size_t slots) const {
    return slots == 0 ? pause_ : std::min(pause_, std::max(kLongest, slots * kPerSlot));
  }

 private:
  static constexpr uint64_t kShortest = 20'000;
  static constexpr uint64_t kLongest = 4'000'000;
  static constexpr uint64_t kPerSlot = 250'000;

  uint64_t pause_ = 0;
};

}  // namespace weft::recording
