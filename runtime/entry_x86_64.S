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

.macro finish_general
  restore %rdi
  restore %rsi
  pop %rdx
  .cfi_adjust_cfa_offset -8
  restore %rcx
  restore %r8
  restore %r9
  finish
.endm

// Starts the sequence `name`, and leaves the rseq area's offset in %rdx.
.macro start_sequence name
  .pushsection .data.rel.ro.weft_rseq, "aw"
  .balign 32
.L\name\()_sequence:
  .long 0, 0
  .quad .L\name\()_start, .L\name\()_end - .L\name\()_start, .L\name\()_slow
  .popsection
  mov weft_rseq_offset(%rip), %rdx
  lea .L\name\()_sequence(%rip), %rax
  mov %rax, %fs:WEFT_RSEQ_CS(%rdx)
.L\name\()_start:
.endm

.macro abort_sequence name
  .byte 0x0f, 0xb9, 0x3d  // With the signature, an instruction that traps.
  .long WEFT_RSEQ_SIGNATURE
.L\name\()_slow:
.endm

// Leaves in %rbx the view of the slot that the flag's value in %eax names, or jumps to `slow`.
.macro find_view slow
  lea weft_process(%rip), %rbx
  mov (%rbx,%rax,8), %rbx
  test %rbx, %rbx
  jz \slow
.endm

// Leaves the ring's header in %r13, the place for `size` bytes in %rbp and the thread state's offset
// in %rdx, or jumps to `slow`.
.macro reserve size, slow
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
  add \size, %eax
  cmp WEFT_VIEW_CAPACITY(%rbx), %eax
  ja \slow
.endm

// Fills in the abi::RecordPrefix at %rbp, but for its header, whose id it leaves in %rax.
.macro prefix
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
  start_sequence \name
  movzwl (%r11), %eax
  cmp $255, %eax
  ja .L\name\()_slow
  find_view .L\name\()_slow
  reserve $(24+8*\count), .L\name\()_slow
  prefix
  movabs $((2 * \count) << 44 | (2 * \count)), %rdx
  or %rdx, %rax
  mov %rax, 16(%rbp)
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
  abort_sequence \name
  mov $(8 * \count), %ebx
  .if \is_result
    lea SAVED_RAX, %r13
  .else
    lea -48(%rsp), %r13
  .endif
  jmp weft_entry_general
  .cfi_endproc
  .size \name, . - \name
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
// Takes %ebx bytes of words at %r13. The argument registers are saved in order, so that they can be
// those words.
weft_entry_general:
  mov SAVED_RDX, %rdx
  save %r9
  save %r8
  save %rcx
  push %rdx
  .cfi_adjust_cfa_offset 8
  save %rsi
  save %rdi
  mov %r13, %rcx
  mov %ebx, %r8d

  // A second sequence serves hand-written events whose plan only copies C strings: find the plan,
  start_sequence text
  movzbl (%r11), %eax
  cmp 1(%r11), %al
  jne .Ltext_slow
  find_view .Ltext_slow
  imul $WEFT_MODULE_ENTRY_SIZE, WEFT_MODULE_TABLE_INDEX(%r12), %eax
  add WEFT_VIEW_MODULE_PLANS(%rbx), %rax
  mov (%rax), %eax
  mov %r11, %rsi
  sub WEFT_MODULE_FLAGS(%r12), %rsi
  lea (%rax,%rsi,2), %rsi
  cmp WEFT_VIEW_PLANS_SIZE(%rbx), %rsi
  jae .Ltext_slow
  mov WEFT_VIEW_PLANS(%rbx), %r9
  add (%r9,%rsi), %eax
  cmp WEFT_VIEW_PLANS_SIZE(%rbx), %rax
  jae .Ltext_slow
  add %rax, %r9
  mov WEFT_PLAN_RULES(%r9), %esi
  test %esi, %esi
  jnz .Lruled
  cmpl $WEFT_STEP_VOUCHED_TEXT, WEFT_PLAN_STEPS(%r9)
  jne .Ltext_slow
  // make room for as many bytes as a header's short length can count,
  reserve $WEFT_TEXT_ROOM, .Ltext_slow
  cmp $(WEFT_TEXT_ROOM / 2), %r8d
  ja .Ltext_slow
  prefix
  mov %rax, 16(%rbp)
  // copy the words,
  xor %edi, %edi
1:
  mov (%rcx,%rdi), %rax
  mov %rax, 24(%rbp,%rdi)
  add $8, %edi
  cmp %r8d, %edi
  jb 1b
  // and then each text, a word at a time. %edi counts the payload, and %ebx the steps.
  movzbl (%r9), %ebx
2:
  cmpl $WEFT_STEP_VOUCHED_TEXT, WEFT_PLAN_STEPS(%r9)
  jne .Ltext_slow
  movzwl WEFT_PLAN_STEPS + WEFT_STEP_POINTER(%r9), %esi
  cmp %r8d, %esi
  jae .Ltext_slow
  mov (%rcx,%rsi), %rsi
  test %rsi, %rsi
  jz .Ltext_slow
  add $8, %edi
  sub %rdi, %rsi
  shl $16, %ebx
  or %edi, %ebx  // For now, the low half is where the text starts.
3:
  lea (%rsi,%rdi), %eax  // No word may reach into another page, or past the room.
  and $0xfff, %eax
  cmp $0xff8, %eax
  ja .Ltext_slow
  cmp $(WEFT_TEXT_ROOM - 24 - 16), %edi
  ja .Ltext_slow
  mov (%rsi,%rdi), %rdx
  mov %rdx, 24(%rbp,%rdi)
  add $8, %edi
  mov %rdx, %rax
  not %rdx
  sub .Lones(%rip), %rax
  and %rdx, %rax
  and .Lhigh_bits(%rip), %rax
  jz 3b
  bsf %rax, %rax
  shr $3, %eax
  movzwl %bx, %edx
  shr $16, %ebx
  lea -8(%rdi,%rax), %eax
  sub %edx, %eax
  cmp WEFT_PLAN_STEPS + WEFT_STEP_LIMIT(%r9), %ax
  ja .Ltext_slow
  mov %eax, 24 - 8(%rbp,%rdx)
  movl $WEFT_READ_WHOLE, 24 - 4(%rbp,%rdx)
  lea 7(%rdx,%rax), %edi
  and $-8, %edi
  add $WEFT_STEP_SIZE, %r9
  dec %bl
  jnz 2b
  mov %rdi, %rax
  shl $42, %rax
  mov %edi, %edx
  shr $2, %edx
  or %rdx, %rax
  or %rax, 16(%rbp)
  prefetchw 512(%rbp)
  add $24, %edi
  shl $WEFT_RING_COUNT_BITS, %rdi
  inc %rdi
  add %rdi, WEFT_RING_COMMIT(%r13)
.Ltext_end:
  jmp .Ldone

// A plan with a filter or contexts. An event that its gates reject ends here, as filter_runner.cpp
// would have it; any other starts afresh there. The rules go in %r9, and a gate's place in %edi.
.macro pass_gate
  and WEFT_GATE_MASK(%r9,%rdi,8), %rax
  sub WEFT_GATE_LOW(%r9,%rdi,8), %rax
  mov %edi, %edx
  cmp WEFT_GATE_SPAN(%r9,%rdi,8), %rax
  jbe .Lwithin
  movzbl WEFT_GATE_OTHERWISE(%r9,%rdi,8), %edi
  cmp %edx, %edi
  ja .Lgate
.endm
.Lunusual_source:
  sub $WEFT_POINTED_SOURCE, %eax
  cmp %r8d, %eax
  jae .Lthread_id
  mov (%rcx,%rax), %rax
  test %rax, %rax
  jz .Ltext_slow
  movzwl WEFT_GATE_DISPLACEMENT(%r9,%rdi,8), %edx
  add %rdx, %rax
  mov %eax, %edx  // The word must not reach into another page.
  and $0xfff, %edx
  cmp $0xff8, %edx
  ja .Ltext_slow
  cmp WEFT_SLOT_EPOCH(%rbp), %esi
  jne .Ltext_slow
  mov (%rax), %rax
  pass_gate
  jmp .Lpast_gates
.Lthread_id:
  cmp $(WEFT_THREAD_ID_SOURCE - WEFT_POINTED_SOURCE), %eax
  jne .Ltext_slow
  mov weft_thread@gottpoff(%rip), %rdx
  mov %fs:WEFT_THREAD_STAMP(%rdx), %eax
  cmp WEFT_VIEW_STAMP(%rbx), %eax
  jne .Ltext_slow
  mov %fs:WEFT_THREAD_TID(%rdx), %eax
  pass_gate
  jmp .Lpast_gates
.Lwithin:
  movzbl WEFT_GATE_IF_WITHIN(%r9,%rdi,8), %edi
  cmp %edx, %edi
  ja .Lgate
  jmp .Lpast_gates
.Lno_gates:
  movzbl WEFT_RULES_FIRST_GATE(%r9), %edi
  jmp .Lpast_gates

  .balign 64
.Lruled:
  add %rsi, %rax
  cmp WEFT_VIEW_PLANS_SIZE(%rbx), %rax
  jae .Ltext_slow
  add %rsi, %r9
  mov WEFT_VIEW_SLOT(%rbx), %rbp
  mov WEFT_VIEW_EPOCH(%rbx), %esi
  mov $WEFT_FIRST_GATE, %edi
  cmp %dil, WEFT_RULES_FIRST_GATE(%r9)
  jne .Lno_gates
.Lgate:
  movzwl (%r9,%rdi,8), %eax
  cmp %r8d, %eax
  jae .Lunusual_source
  mov (%rcx,%rax), %rax
  pass_gate
.Lpast_gates:
  cmp $WEFT_GATE_REJECTS, %edi
  jne .Ltext_slow
  testl $0x3fffffff, (%rbp)  // weft_record turns the probe off once its consumer has gone.
  jz .Ltext_slow
  cmp WEFT_SLOT_EPOCH(%rbp), %esi
  jne .Ltext_slow
  cmpb $0, WEFT_RULES_CALL_PART(%r9)
  jne .Lin_call
.Lrejected:
  .cfi_remember_state
  finish_general
  .cfi_restore_state
  .cfi_def_cfa_offset 104  // LLVM's assembler does not restore its own count.
.Lin_call:
  // A call whose bucket in kept_calls.h is empty was not kept.
  cmpb $WEFT_CALL_BY_FIRST_WORD, WEFT_RULES_CALL_IDENTITY(%r9)
  je .Ltext_slow
  mov WEFT_VIEW_KEPT_CALLS(%rbx), %rdi
  test %rdi, %rdi
  jz .Ltext_slow
  mov WEFT_RULES_FRAME_SHIFT(%r9), %eax
  lea (%r10,%rax,8), %rax
  shr $6, %rax
  mov %rax, %rdx
  shr $14, %rdx
  imul $WEFT_CALL_SCATTER, %edx, %edx
  add %edx, %eax
  and WEFT_VIEW_KEPT_CALLS_MASK(%rbx), %eax
  shl $6, %eax
  add %rax, %rdi
  mov (%rdi), %rax
  .irp offset, 8, 16, 24, 32, 40, 48, 56
    or \offset(%rdi), %rax
  .endr
  jz .Lrejected
  jmp .Ltext_slow
  abort_sequence text
  mov %rsp, %r9
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  and $-16, %rsp
  mov %r12, %rdi
  mov %r11, %rsi
  mov %r10, %rdx
  call weft_record
  mov %rbp, %rsp
  .cfi_def_cfa_register %rsp
.Ldone:
  finish_general
  .cfi_endproc
  .size weft_entry_block, . - weft_entry_block

  .section .rodata
  .balign 8
.Lones:
  .quad 0x0101010101010101
.Lhigh_bits:
  .quad 0x8080808080808080

  .section .data.rel.ro, "aw"
  .balign 8
  .globl weft_entries
  .hidden weft_entries
weft_entries:
  .quad weft_entry_0, weft_entry_1, weft_entry_2, weft_entry_3, weft_entry_4, weft_entry_5
  .quad weft_entry_6, weft_entry_result, weft_entry_block

  .section .note.GNU-stack, "", @progbits
