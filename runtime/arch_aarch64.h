// All that the runtime's C++ needs of AArch64; arch_x86_64.h says what each is for.
// entry_aarch64.S has the fast path.
#pragma once

#include <sys/syscall.h>

#include <cerrno>
#include <cstdint>

#include "abi/record_contexts.h"
#include "ring/writer.h"
#include "runtime/offsets.h"

namespace weft::runtime {

inline constexpr uint64_t kMappingUnit = abi::kMaxPageSize;

inline long RawSyscall(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0,
                       long f = 0) {
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register long x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  register long x4 asm("x4") = e;
  register long x5 asm("x5") = f;
  asm volatile("svc #0"
               : "+r"(x0)
               : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return x0;
}

// With no barrier, so it may be read a few instructions early. A ring's order does not depend on
// it.
inline uint64_t ReadCycleCounter() {
  uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

inline int MillisecondBits() {
  uint64_t frequency = 0;
  asm("mrs %0, cntfrq_el0" : "=r"(frequency));
  return 63 - __builtin_clzll(frequency >> 10 | 1);
}

// The return address may be signed. Every probed function keeps its own in its frame.
inline abi::SiteRegisters ReadSite(const void* saved) {
  const auto* words = static_cast<const uint64_t*>(saved);
  return {
      .ip = words[1] << 16 >> 16, .sp = reinterpret_cast<uintptr_t>(words + 14), .fp = words[0]};
}

inline uintptr_t ThreadPointer() { return reinterpret_cast<uintptr_t>(__builtin_thread_pointer()); }

inline constexpr char kVdsoClockSymbol[] = "__kernel_clock_gettime";

inline uint32_t CurrentCpu(intptr_t rseq_offset) {
  return *reinterpret_cast<const volatile uint32_t*>(ThreadPointer() + rseq_offset +
                                                     WEFT_RSEQ_CPU_ID);
}

[[gnu::always_inline]] inline bool ApplyOnCpu(intptr_t rseq_offset, uint32_t cpu,
                                              const uint32_t& stamp, const ring::Change& change) {
  asm volatile goto(
      ".pushsection .data.rel.ro.weft_rseq, \"aw?\", %%progbits\n"
      ".balign 32\n"
      "9: .long 0, 0\n"
      "   .quad 1f, 4f - 1f, 5f\n"
      ".popsection\n"
      "   adrp x16, 9b\n"
      "   add x16, x16, :lo12:9b\n"
      "   str x16, [%[rseq], %[cs]]\n"
      "1: ldr w16, [%[rseq], %[cpu_id]]\n"
      "   cmp w16, %w[cpu]\n"
      "   ldp x16, x17, [%[header]]\n"
      "   ccmp x16, %[commit], #0, eq\n"
      "   ccmp x17, %[gate], #0, eq\n"
      "   b.ne %l[failed]\n"
      "   ldr w16, %[stamp]\n"
      "   cbz w16, %l[failed]\n"
      "   mov x17, %[size]\n"
      "   cbz x17, 3f\n"
      "2: subs x17, x17, #8\n"
      "   ldr x16, [%[from], x17]\n"
      "   str x16, [%[to], x17]\n"
      "   b.ne 2b\n"
      "3: stlr %[value], [%[word]]\n"  // Release: pairs with the loads in ring::Reader.
      "4:\n"
      "   b 6f\n"
      "   .inst %c[signature]\n"  // A breakpoint.
      "5: b %l[failed]\n"
      "6:\n"
      :
      : [rseq] "r"(ThreadPointer() + rseq_offset), [cpu] "r"(cpu), [stamp] "Q"(stamp),
        [header] "r"(change.header), [commit] "r"(change.commit), [gate] "r"(change.gate),
        [to] "r"(change.to), [from] "r"(change.from), [size] "r"(change.size),
        [word] "r"(change.word), [value] "r"(change.value), [cs] "i"(WEFT_RSEQ_CS),
        [cpu_id] "i"(WEFT_RSEQ_CPU_ID), [signature] "i"(uint64_t{WEFT_RSEQ_SIGNATURE})
      : "x16", "x17", "cc", "memory"
      : failed);
  return true;
failed:
  return false;
}

[[gnu::always_inline]] inline bool TryCopyAfterCheck(intptr_t rseq_offset, void* to, uintptr_t from,
                                                     uint64_t size) {
  uint64_t left = size;
  asm volatile(
      ".pushsection .data.rel.ro.weft_rseq, \"aw?\", %%progbits\n"
      ".balign 32\n"
      "9: .long 0, 0\n"
      "   .quad 1f, 4f - 1f, 5f\n"
      ".popsection\n"
      "   adrp x16, 9b\n"
      "   add x16, x16, :lo12:9b\n"
      "   str x16, [%[rseq], %[cs]]\n"
      "   mov x0, #-1\n"
      "   mov x1, %[from]\n"
      "   mov x2, #0\n"
      "   mov x3, #8\n"
      "   mov x8, %[call]\n"
      "   svc #0\n"
      "   cmn x0, %[refused]\n"
      "   b.ne 4f\n"
      "1: ldr x0, [%[rseq], %[cs]]\n"
      "   cmp x0, x16\n"
      "   b.ne 4f\n"
      "2: sub x2, %[left], #8\n"
      "   ldr x0, [x1, x2]\n"
      "   str x0, [%[to], x2]\n"
      "   mov %[left], x2\n"
      "   cbnz x2, 2b\n"
      "4: b 5f\n"
      "   .inst %c[signature]\n"
      "5: str xzr, [%[rseq], %[cs]]\n"  // Or an interrupted check would take it for its own.
      : [left] "+&r"(left)
      : [from] "r"(from), [rseq] "r"(ThreadPointer() + rseq_offset), [to] "r"(to),
        [call] "i"(SYS_rt_sigprocmask), [refused] "i"(EINVAL), [cs] "i"(WEFT_RSEQ_CS),
        [signature] "i"(uint64_t{WEFT_RSEQ_SIGNATURE})
      : "x0", "x1", "x2", "x3", "x8", "x16", "cc", "memory");
  return left == 0;
}

}  // namespace weft::runtime
