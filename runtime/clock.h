#pragma once

#include <cstdint>

namespace weft::runtime {

// CLOCK_MONOTONIC in nanoseconds, or 0 if it cannot be had.
uint64_t MonotonicNow();

}  // namespace weft::runtime
