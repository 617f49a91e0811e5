// The runtime calls the kernel directly: libc's wrappers would set errno, act on cancellation, and
// may be interposed by instrumented code. docs/runtime.md lists every call.
#pragma once

#include <sys/syscall.h>

#include <cstdint>

#include "runtime/arch_x86_64.h"

namespace weft::runtime {

template <typename... Args>
long Syscall(long number, Args... args) {
  return RawSyscall(number, (long)args...);  // Integers and pointers alike.
}

inline bool Failed(long result) { return static_cast<unsigned long>(result) > -4096UL; }

}  // namespace weft::runtime
