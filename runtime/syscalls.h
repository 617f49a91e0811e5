// The runtime calls the kernel directly: libc's wrappers would set errno, act on cancellation, and
// may be interposed by instrumented code. docs/runtime.md lists every call.
#pragma once

#include <sys/syscall.h>

#include <cstdint>
#include <type_traits>

#include "runtime/arch.h"

namespace weft::runtime {

template <typename T>
int64_t SyscallArgument(T value) {
  if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return reinterpret_cast<intptr_t>(value);
  } else {
    return static_cast<int64_t>(value);
  }
}

// Takes a call as a 64-bit CPU does, with 64-bit sizes and offsets.
template <typename... Args>
[[gnu::always_inline]] inline long Syscall(long number, Args... args) {
  return RawSyscall(number, SyscallArgument(args)...);
}

inline bool Failed(long result) { return static_cast<unsigned long>(result) > -4096UL; }

}  // namespace weft::runtime
