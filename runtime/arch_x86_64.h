// All that the runtime's C++ needs of x86-64. entry_x86_64.S has the fast path.
#pragma once

#include <sys/syscall.h>

#include <cerrno>
#include <cstdint>

#include "abi/record_contexts.h"
#include "ring/writer.h"
#include "runtime/offsets.h"

namespace weft::runtime {

// What is mapped or advised on is aligned to this, the largest page that a kernel may use.
inline constexpr uint64_t kMappingUnit = 4096;

// Returns a negated error number on failure. errno is never touched.
inline long RawSyscall(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0,
                       long f = 0) {
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

inline uint64_t ReadCycleCounter() { return __builtin_ia32_rdtsc(); }

// About how many of the counter's low bits change within a millisecond.
inline int MillisecondBits() { return 21; }

// `saved` is the last argument of weft_record: where entry_x86_64.S has pushed the registers.
inline abi::SiteRegisters ReadSite(const void* saved) {
  const auto* words = static_cast<const uint64_t*>(saved);
  return {.ip = words[12], .sp = reinterpret_cast<uintptr_t>(words + 13), .fp = words[8]};
}

inline uintptr_t ThreadPointer() {
  uintptr_t pointer = 0;
  asm("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

inline constexpr char kVdsoClockSymbol[] = "__vdso_clock_gettime";

// Above any real CPU number if this thread is not registered, but 0 if no thread is.
inline uint32_t CurrentCpu(intptr_t rseq_offset) {
  uint32_t cpu = 0;
  asm volatile("mov %%fs:%c2(%1), %0" : "=r"(cpu) : "r"(rseq_offset), "i"(WEFT_RSEQ_CPU_ID));
  return cpu;
}

// Makes `change` in one restartable sequence, if the thread is still on `cpu` and `stamp` is not 0.
[[gnu::always_inline]] inline bool ApplyOnCpu(intptr_t rseq_offset, uint32_t cpu,
                                              const uint32_t& stamp, const ring::Change& change) {
  asm volatile goto(
      ".pushsection .data.rel.ro.weft_rseq, \"aw?\", %%progbits\n"
      ".balign 32\n"
      "9: .long 0, 0\n"
      "   .quad 1f, 4f - 1f, 5f\n"
      ".popsection\n"
      "   lea 9b(%%rip), %%rax\n"
      "   mov %%rax, %%fs:%c[cs](%[rseq])\n"
      "1: cmp %[cpu], %%fs:%c[cpu_id](%[rseq])\n"
      "   jne %l[failed]\n"
      "   cmpl $0, %[stamp]\n"
      "   je %l[failed]\n"
      "   cmp %[commit], (%[header])\n"
      "   jne %l[failed]\n"
      "   cmp %[gate], 8(%[header])\n"
      "   jne %l[failed]\n"
      "   xor %%ecx, %%ecx\n"
      "   test %[size], %[size]\n"
      "   jz 3f\n"
      "2: mov (%[from], %%rcx), %%rax\n"
      "   mov %%rax, (%[to], %%rcx)\n"
      "   add $8, %%rcx\n"
      "   cmp %[size], %%rcx\n"
      "   jb 2b\n"
      "3: mov %[value], (%[word])\n"
      "4:\n"
      ".pushsection .text.weft_abort, \"ax?\", %%progbits\n"
      "   .byte 0x0f, 0xb9, 0x3d\n"  // With the signature, an instruction that traps.
      "   .long %c[signature]\n"
      "5: jmp %l[failed]\n"
      ".popsection\n"
      :
      : [rseq] "r"(rseq_offset), [cpu] "r"(cpu), [stamp] "m"(stamp), [header] "r"(change.header),
        [commit] "r"(change.commit), [gate] "r"(change.gate), [to] "r"(change.to),
        [from] "r"(change.from), [size] "r"(change.size), [word] "r"(change.word),
        [value] "r"(change.value), [cs] "i"(WEFT_RSEQ_CS), [cpu_id] "i"(WEFT_RSEQ_CPU_ID),
        [signature] "i"(WEFT_RSEQ_SIGNATURE)
      : "rax", "rcx", "cc", "memory"
      : failed);
  return true;
failed:
  return false;
}

// Has the kernel try `from`, and if that can be read, copies `size` bytes, a multiple of 8 within
// its page. A signal or a preemption in between clears the sequence or aborts it, and then this
// fails too. The kernel reads a signal mask before it finds that there is no such way to apply one.
[[gnu::always_inline]] inline bool TryCopyAfterCheck(intptr_t rseq_offset, void* to, uintptr_t from,
                                                     uint64_t size) {
  register long mask_size asm("r10") = 8;
  uint64_t left = size;
  asm volatile(
      ".pushsection .data.rel.ro.weft_rseq, \"aw?\", %%progbits\n"
      ".balign 32\n"
      "9: .long 0, 0\n"
      "   .quad 1f, 4f - 1f, 5f\n"
      ".popsection\n"
      "   lea 9b(%%rip), %%r8\n"
      "   mov %%r8, %%fs:%c[cs](%[rseq])\n"
      "   mov %[call], %%eax\n"
      "   syscall\n"
      "   cmp %[refused], %%rax\n"
      "   jne 4f\n"
      "1: cmp %%r8, %%fs:%c[cs](%[rseq])\n"
      "   jne 4f\n"
      "2: mov -8(%[from], %[left]), %%rax\n"
      "   mov %%rax, -8(%[to], %[left])\n"
      "   sub $8, %[left]\n"
      "   jnz 2b\n"
      "4: movq $0, %%fs:%c[cs](%[rseq])\n"  // Or an interrupted check would take it for its own.
      ".pushsection .text.weft_abort, \"ax?\", %%progbits\n"
      "   .byte 0x0f, 0xb9, 0x3d\n"
      "   .long %c[signature]\n"
      "5: jmp 4b\n"
      ".popsection\n"
      : [left] "+&r"(left)
      : "D"(-1L), [from] "S"(from), "d"(0L),
        "r"(mask_size), [rseq] "r"(rseq_offset), [to] "r"(to), [call] "i"(SYS_rt_sigprocmask),
        [refused] "i"(-EINVAL), [cs] "i"(WEFT_RSEQ_CS), [signature] "i"(WEFT_RSEQ_SIGNATURE)
      : "rax", "rcx", "r8", "r11", "cc", "memory");
  return left == 0;
}

}  // namespace weft::runtime
