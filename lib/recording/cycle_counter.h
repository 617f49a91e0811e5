// The counter that traced processes read, and the kernel's name for it.
#pragma once

#include <cstdint>
#include <string_view>

namespace weft::recording {

#ifdef __aarch64__

inline constexpr std::string_view kCounterClockSource = "arch_sys_counter";

// Without the barrier, the counter may be read ahead of the instructions before it.
inline uint64_t ReadCycleCounter() {
  uint64_t ticks = 0;
  asm volatile("isb\nmrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
  return ticks;
}

#else

inline constexpr std::string_view kCounterClockSource = "tsc";

inline uint64_t ReadCycleCounter() { return __builtin_ia32_rdtsc(); }

#endif

}  // namespace weft::recording
