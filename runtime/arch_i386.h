// All that the runtime's C++ needs of x86-32; arch_x86_64.h says what each is for. There are too
// few registers for inline assembly, so entry_i386.S has the sequences as well as the fast path.
#pragma once

#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "abi/record_contexts.h"
#include "ring/writer.h"
#include "runtime/offsets.h"

#pragma GCC visibility push(hidden)
namespace weft::runtime {

extern "C" {
long weft_syscall(long number, long a, long b, long c, long d, long e, long f);
bool weft_apply_on_cpu(intptr_t rseq_offset, uint32_t cpu, const uint32_t* stamp,
                       const ring::Change* change);
bool weft_copy_after_check(intptr_t rseq_offset, void* to, uintptr_t from, uint32_t size);
}
static_assert(offsetof(ring::Change, commit) == 4 && offsetof(ring::Change, gate) == 12 &&
              offsetof(ring::Change, to) == 20 && offsetof(ring::Change, from) == 24 &&
              offsetof(ring::Change, size) == 28 && offsetof(ring::Change, word) == 36 &&
              offsetof(ring::Change, value) == 40);

inline constexpr uint64_t kMappingUnit = 4096;

// Under the usual names, this kernel interface has its oldest calls, with narrow arguments. This
// makes the present-day call in their place. `struct stat` and `struct rlimit` are the 64-bit ones.
[[gnu::always_inline]] inline long RawSyscall(long number, int64_t a = 0, int64_t b = 0,
                                              int64_t c = 0, int64_t d = 0, int64_t e = 0,
                                              int64_t f = 0) {
  static_assert(_FILE_OFFSET_BITS == 64);
  switch (number) {
    case SYS_mmap:
      return b >> 32 != 0 ? -ENOMEM : weft_syscall(SYS_mmap2, a, b, c, d, e, f >> 12);
    case SYS_mremap:
      return c >> 32 != 0 ? -ENOMEM : weft_syscall(SYS_mremap, a, b, c, d, e, 0);
    case SYS_ftruncate:
      return weft_syscall(SYS_ftruncate64, a, b, b >> 32, 0, 0, 0);
    case SYS_fallocate:
      return weft_syscall(SYS_fallocate, a, b, c, c >> 32, d, d >> 32);
    case SYS_fstat:
      return weft_syscall(SYS_fstat64, a, b, 0, 0, 0, 0);
    case SYS_fcntl:
      return weft_syscall(SYS_fcntl64, a, b, c, 0, 0, 0);
    case SYS_getuid:
      return weft_syscall(SYS_getuid32, 0, 0, 0, 0, 0, 0);
    case SYS_geteuid:
      return weft_syscall(SYS_geteuid32, 0, 0, 0, 0, 0, 0);
    case SYS_getgid:
      return weft_syscall(SYS_getgid32, 0, 0, 0, 0, 0, 0);
    case SYS_getegid:
      return weft_syscall(SYS_getegid32, 0, 0, 0, 0, 0, 0);
    case SYS_getresuid:
      return weft_syscall(SYS_getresuid32, a, b, c, 0, 0, 0);
    case SYS_getresgid:
      return weft_syscall(SYS_getresgid32, a, b, c, 0, 0, 0);
    default:
      return weft_syscall(number, a, b, c, d, e, f);
  }
}

inline uint64_t ReadCycleCounter() { return __builtin_ia32_rdtsc(); }

inline int MillisecondBits() { return 21; }

inline abi::SiteRegisters ReadSite(const void* saved) {
  const auto* words = static_cast<const uint32_t*>(saved);
  return {.ip = words[7], .sp = reinterpret_cast<uintptr_t>(words + 8), .fp = words[5]};
}

inline uintptr_t ThreadPointer() {
  uintptr_t pointer = 0;
  asm("mov %%gs:0, %0" : "=r"(pointer));
  return pointer;
}

inline constexpr char kVdsoClockSymbol[] = "__vdso_clock_gettime";

inline uint32_t CurrentCpu(intptr_t rseq_offset) {
  uint32_t cpu = 0;
  asm volatile("mov %%gs:%c2(%1), %0" : "=r"(cpu) : "r"(rseq_offset), "i"(WEFT_RSEQ_CPU_ID));
  return cpu;
}

inline bool ApplyOnCpu(intptr_t rseq_offset, uint32_t cpu, const uint32_t& stamp,
                       const ring::Change& change) {
  return weft_apply_on_cpu(rseq_offset, cpu, &stamp, &change);
}

inline bool TryCopyAfterCheck(intptr_t rseq_offset, void* to, uintptr_t from, uint32_t size) {
  return weft_copy_after_check(rseq_offset, to, from, size);
}

}  // namespace weft::runtime
#pragma GCC visibility pop
