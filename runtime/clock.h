#pragma once

#include <cstdint>

namespace weft::runtime {

// Finds the kernel's own clock_gettime, which unlike libc's is certain to spare vector registers.
void FindVdsoClock();

// CLOCK_MONOTONIC in nanoseconds, or 0 if it cannot be had.
uint64_t MonotonicNow();

}  // namespace weft::runtime
