#pragma once

#include <cstdint>

#include "abi/control.h"
#include "runtime/arch.h"

namespace weft::runtime {

// CLOCK_MONOTONIC in nanoseconds, or 0 if it cannot be had.
uint64_t MonotonicNow();

// The time of a record.
inline uint64_t ReadClock(abi::Clock clock) {
  if (clock == abi::Clock::kCycleCounter) return ReadCycleCounter();
  return MonotonicNow() | (clock != abi::Clock::kMonotonic ? abi::kMonotonicTag : 0);
}

}  // namespace weft::runtime
