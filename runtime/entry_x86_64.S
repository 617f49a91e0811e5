// What an enabled probe calls, through its module's thunk. On entry:
//
//   (%rsp)  the site's %rax, pushed by the thunk     %r10  the frame
//   8(%rsp) the return address                       %rax  the module
//
// The words are where abi/module.h says. One byte past the return address is the 32-bit distance
// from that to the probe's flag. The stack may have any alignment. Every register but %r10, %r11 and
// the flags is preserved.
//
// The fast path serves an event that one slot wants, as it is, on a thread that the runtime knows,
// with room in the sub-buffer. It is one restartable sequence, from finding the ring to the store
// that publishes the record: no other writer can come between, and a signal, a migration or a fork
// abandons it whole. All else goes to weft_record() in record.cpp.

#include "runtime/offsets.h"

.macro save register
  push \register
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset \register, 0
.endm

.macro restore register
  pop \register
  .cfi_adjust_cfa_offset -8
  .cfi_restore \register
.endm

.macro begin name
  .balign 64
  .type \name, @function
\name:
  .cfi_startproc
  .cfi_adjust_cfa_offset 8
  endbr64
  save %rdx
  save %rbx
  save %rbp
  save %r12
  save %r13
  mov %rax, %r12
  mov 48(%rsp), %r11
  movslq 1(%r11), %rax
  add %rax, %r11
.endm
#define SAVED_RDX 32(%rsp)
#define SAVED_RAX 40(%rsp)

.macro finish
  restore %r13
  restore %r12
  restore %rbp
  restore %rbx
  restore %rdx
  restore %rax
  ret
.endm

// Leaves the ring's header in %r13 and the place for `size` bytes in %rbp, or jumps to `slow`.
// Takes the rseq area's offset in %rdx, and leaves the thread state's there.
.macro reserve size, slow
  movzwl (%r11), %eax
  cmp $255, %eax
  ja \slow
  lea weft_process(%rip), %rbx
  mov (%rbx,%rax,8), %rbx
  test %rbx, %rbx
  jz \slow
  mov %fs:WEFT_RSEQ_CPU_ID(%rdx), %ebp
  cmp WEFT_VIEW_CPU_RINGS(%rbx), %ebp
  jae \slow
  mov weft_thread@gottpoff(%rip), %rdx
  mov %fs:WEFT_THREAD_STAMP(%rdx), %eax
  cmp WEFT_VIEW_STAMP(%rbx), %eax
  jne \slow
  mov %rbp, %r13
  shl $WEFT_RING_HEADER_SHIFT, %r13
  add WEFT_VIEW_RANGE(%rbx), %r13
  movzwl WEFT_RING_GATE(%r13), %eax
  cmp WEFT_VIEW_EPOCH(%rbx), %eax
  jne \slow
  imul WEFT_VIEW_DATA_STRIDE(%rbx), %rbp
  add WEFT_VIEW_DATA(%rbx), %rbp
  mov WEFT_RING_COMMIT(%r13), %rax
  shr $WEFT_RING_COUNT_BITS, %rax
  and WEFT_VIEW_RING_MASK(%rbx), %rax
  add %rax, %rbp
  and WEFT_VIEW_CAPACITY(%rbx), %eax
  add $\size, %eax
  cmp WEFT_VIEW_CAPACITY(%rbx), %eax
  ja \slow
.endm

// Fills in the abi::RecordPrefix at %rbp.
.macro prefix count
  mov %fs:WEFT_THREAD_TID(%rdx), %ebx
  rdtsc
  mov %eax, (%rbp)
  mov %edx, 4(%rbp)
  mov %ebx, 8(%rbp)
  mov %r10, %rax
  shr $3, %rax
  mov %eax, 12(%rbp)
  mov %r11d, %eax
  add WEFT_MODULE_ID_BIAS(%r12), %eax
  shl $11, %rax
  movabs $((2 * \count) << 44 | (2 * \count)), %rdx
  or %rdx, %rax
  mov %rax, 16(%rbp)
.endm

.macro word index, count, from
  .if \index < \count
    .ifc \from, stacked_rdx
      mov SAVED_RDX, %rax
      mov %rax, 24 + 8 * \index(%rbp)
    .else
      mov \from, 24 + 8 * \index(%rbp)
    .endif
  .endif
.endm

.macro entry name, count, is_result=0
  begin \name
  mov weft_rseq_offset(%rip), %rdx
  lea .L\name\()_sequence(%rip), %rax
  mov %rax, %fs:WEFT_RSEQ_CS(%rdx)
.L\name\()_start:
  reserve (24+8*\count), .L\name\()_slow
  prefix \count
  .if \is_result
    mov SAVED_RAX, %rax
    mov %rax, 24(%rbp)
  .else
    word 0, \count, %rdi
    word 1, \count, %rsi
    word 2, \count, stacked_rdx
    word 3, \count, %rcx
    word 4, \count, %r8
    word 5, \count, %r9
  .endif
  prefetchw 512(%rbp)
  addq $((24 + 8 * \count) << WEFT_RING_COUNT_BITS | 1), WEFT_RING_COMMIT(%r13)
.L\name\()_end:
  .cfi_remember_state
  finish
  .cfi_restore_state
  .byte 0x0f, 0xb9, 0x3d  // With the signature, an instruction that traps.
  .long WEFT_RSEQ_SIGNATURE
.L\name\()_slow:
  mov $(8 * \count), %ebx
  .if \is_result
    lea SAVED_RAX, %r13
  .else
    lea -48(%rsp), %r13
  .endif
  jmp weft_entry_general
  .cfi_endproc
  .size \name, . - \name

  .pushsection .data.rel.ro.weft_rseq, "aw"
  .balign 32
.L\name\()_sequence:
  .long 0, 0
  .quad .L\name\()_start, .L\name\()_end - .L\name\()_start, .L\name\()_slow
  .popsection
.endm

  .text
  entry weft_entry_0, 0
  entry weft_entry_1, 1
  entry weft_entry_2, 2
  entry weft_entry_3, 3
  entry weft_entry_4, 4
  entry weft_entry_5, 5
  entry weft_entry_6, 6
  entry weft_entry_result, 1, 1

  begin weft_entry_block
  mov %rdi, %r13
  mov %esi, %ebx
// Calls weft_record with %ebx bytes of words at %r13. The argument registers are saved in order, so
// that they can be those words.
weft_entry_general:
  mov SAVED_RDX, %rdx
  save %r9
  save %r8
  save %rcx
  push %rdx
  .cfi_adjust_cfa_offset 8
  save %rsi
  save %rdi
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  and $-16, %rsp
  mov %r12, %rdi
  mov %r11, %rsi
  mov %r10, %rdx
  mov %r13, %rcx
  mov %ebx, %r8d
  call weft_record
  mov %rbp, %rsp
  .cfi_def_cfa_register %rsp
  restore %rdi
  restore %rsi
  pop %rdx
  .cfi_adjust_cfa_offset -8
  restore %rcx
  restore %r8
  restore %r9
  finish
  .cfi_endproc
  .size weft_entry_block, . - weft_entry_block

  .section .data.rel.ro, "aw"
  .balign 8
  .globl weft_entries
  .hidden weft_entries
weft_entries:
  .quad weft_entry_0, weft_entry_1, weft_entry_2, weft_entry_3, weft_entry_4, weft_entry_5
  .quad weft_entry_6, weft_entry_result, weft_entry_block

  .section .note.GNU-stack, "", @progbits
