#include "runtime/clock.h"

#include <ctime>

#include "runtime/state.h"
#include "runtime/syscalls.h"
#include "runtime/vdso.h"

namespace weft::runtime {
namespace {

// The kernel's own clock_gettime, which unlike libc's is certain to spare vector registers.
int (*g_vdso_clock)(clockid_t, timespec*);

}  // namespace

uint64_t MonotonicNow() {
  if (g_vdso_clock == nullptr)
    g_vdso_clock = reinterpret_cast<decltype(g_vdso_clock)>(FindVdsoSymbol(kVdsoClockSymbol));
  timespec now{};
  if (g_vdso_clock != nullptr) {
    g_vdso_clock(CLOCK_MONOTONIC, &now);
  } else if (MaySyscall()) {
    Syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  }
  return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

}  // namespace weft::runtime
