#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "abi/control.h"

namespace weft::recording {

uint64_t MonotonicNow();

// One continuous, rising, piecewise-linear map from the rings' clock to CLOCK_MONOTONIC, for all
// rings, so that a thread's events stay in order whichever CPUs it ran on. It only interpolates:
// a time after the last sample takes a new sample, so nothing is ever converted in two ways.
class ClockMap {
 public:
  struct Sample {
    uint64_t ticks;
    uint64_t nanos;
  };

  struct Segment {
    uint64_t first_tick = 0;
    uint64_t length = 0;
    uint64_t first_nano = 0;
    uint64_t slope = 0;  // Nanoseconds a tick, times 2^32.

    bool Holds(uint64_t ticks) const { return ticks - first_tick < length; }
    uint64_t ToNanos(uint64_t ticks) const {
      __extension__ using Wide = unsigned __int128;
      return first_nano + static_cast<uint64_t>(Wide{ticks - first_tick} * slope >> 32);
    }
  };

  // Uses the cycle counter if the kernel does.
  ClockMap();
  ClockMap(abi::Clock clock, std::function<Sample()> sampler);

  abi::Clock clock() const { return clock_; }
  void TakeSample();
  // Nothing if `ticks` cannot have been read during the recording.
  std::optional<Segment> Find(uint64_t ticks);

 private:
  abi::Clock clock_;
  std::function<Sample()> sampler_;
  std::vector<Sample> samples_;
};

// The one for all of this process's recordings, so that channels keep a thread's events in order.
inline ClockMap& SharedClockMap() {
  static ClockMap map;
  return map;
}

}  // namespace weft::recording
