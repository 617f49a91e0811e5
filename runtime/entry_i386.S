// What an enabled probe calls, through its module's thunk. On entry:
//
//   (%esp)  the site's %ebx, pushed by the thunk     %eax  the words' address     %edx  the frame
//   4(%esp) the return address                       %ecx  their size in bytes    %ebx  the module
//
// One byte past the return address is the distance from that to the probe's flag. The stack may
// have any alignment. Every register but the flags is preserved.
//
// The fast path is that of entry_x86_64.S. An append changes only the low half of a ring's
// `commit`, so one 32-bit store publishes it.

#include <sys/syscall.h>

#include "runtime/offsets.h"

.macro save register
  push \register
  .cfi_adjust_cfa_offset 4
  .cfi_rel_offset \register, 0
.endm

.macro restore register
  pop \register
  .cfi_adjust_cfa_offset -4
  .cfi_restore \register
.endm

.macro begin name
  .balign 16
  .globl \name
  .hidden \name
  .type \name, @function
\name:
  .cfi_startproc
.endm

.macro end name
  .cfi_endproc
  .size \name, . - \name
.endm

// Saves what a C function must. Its arguments are then at ARGUMENT(0) and on.
.macro enter_function
  save %ebp
  save %edi
  save %esi
  save %ebx
.endm
#define ARGUMENT(index) (20 + 4 * (index))(%esp)

.macro leave_function
  .cfi_remember_state
  restore %ebx
  restore %esi
  restore %edi
  restore %ebp
  ret
  .cfi_restore_state
  .cfi_def_cfa_offset 20  // LLVM's assembler does not restore its own count.
.endm

.macro find_got register
  call 8f
  .cfi_adjust_cfa_offset 4
8:
  pop \register
  .cfi_adjust_cfa_offset -4
9:
  add $_GLOBAL_OFFSET_TABLE_ + (9b - 8b), \register
.endm

.macro describe_sequence name
  .pushsection .data.rel.ro.weft_rseq, "aw"
  .balign 32
.L\name\()_sequence:
  .long 0, 0, .L\name\()_start, 0, .L\name\()_end - .L\name\()_start, 0, .L\name\()_abort, 0
  .popsection
.endm

.macro abort_sequence name
  .byte 0x0f, 0xb9, 0x3d  // With the signature, an instruction that traps.
  .long WEFT_RSEQ_SIGNATURE
.L\name\()_abort:
.endm

// libc keeps the kernel's fastest way in here.
#define ENTER_KERNEL call *%gs:0x10

// Beneath the saved registers there are .Llocals bytes.
#define SAVED_WORDS .Llocals(%esp)
#define SAVED_SIZE .Llocals + 4(%esp)
#define SAVED_FRAME .Llocals + 8(%esp)

// Leaves the flag's address in %esi.
.macro find_flag
  mov .Llocals + 28(%esp), %esi
  add 1(%esi), %esi
.endm

// Starts the sequence `name`. Leaves the rseq area's offset in %edx, and the GOT in %edi.
.macro start_sequence name
  cmpl $(WEFT_TEXT_ROOM / 2), SAVED_SIZE  // The header's short length must be able to count it.
  ja .L\name\()_abort
  find_got %edi
  describe_sequence \name
  mov weft_rseq_offset@GOTOFF(%edi), %edx
  lea .L\name\()_sequence@GOTOFF(%edi), %eax
  mov %eax, %gs:WEFT_RSEQ_CS(%edx)
.L\name\()_start:
.endm

// Leaves in %ebp the view of the slot that the flag's value in %eax names, or jumps to `slow`.
.macro find_view slow
  mov weft_process@GOTOFF(%edi,%eax,4), %ebp
  test %ebp, %ebp
  jz \slow
.endm

// Leaves the ring's header in %ecx, the place for a record with `size` bytes of payload in %ebp and
// the thread state's offset in %edi, or jumps to `slow`.
.macro reserve slow, size:vararg
  mov %gs:WEFT_RSEQ_CPU_ID(%edx), %edx
  cmp WEFT_VIEW_CPU_RINGS(%ebp), %edx
  jae \slow
  mov weft_thread@gotntpoff(%edi), %edi
  mov %gs:WEFT_THREAD_STAMP(%edi), %eax
  cmp WEFT_VIEW_STAMP(%ebp), %eax
  jne \slow
  mov %edx, %ecx
  shl $WEFT_RING_HEADER_SHIFT, %ecx
  add WEFT_VIEW_RANGE(%ebp), %ecx
  movzwl WEFT_RING_GATE(%ecx), %eax
  cmp WEFT_VIEW_EPOCH(%ebp), %eax
  jne \slow
  imul WEFT_VIEW_DATA_STRIDE(%ebp), %edx
  add WEFT_VIEW_DATA(%ebp), %edx
  mov WEFT_RING_COMMIT + 4(%ecx), %eax
  shl $(32 - WEFT_RING_COUNT_BITS), %eax
  and WEFT_VIEW_RING_MASK(%ebp), %eax
  add %eax, %edx
  mov WEFT_RING_COMMIT(%ecx), %eax
  shr $WEFT_RING_COUNT_BITS, %eax
  and WEFT_VIEW_RING_MASK(%ebp), %eax
  add %eax, %edx
  and WEFT_VIEW_CAPACITY(%ebp), %eax
  add \size, %eax
  add $24, %eax
  cmp WEFT_VIEW_CAPACITY(%ebp), %eax
  ja \slow
  mov %edx, %ebp
.endm

// Fills in the record at %ebp, but for its header, and leaves the size of its words in %edi.
.macro prefix_and_words
  mov %gs:WEFT_THREAD_TID(%edi), %edi
  rdtsc
  mov %eax, (%ebp)
  mov %edx, 4(%ebp)
  mov %edi, 8(%ebp)
  mov SAVED_FRAME, %eax
  shr $3, %eax
  mov %eax, 12(%ebp)
  mov SAVED_WORDS, %edx
  mov SAVED_SIZE, %edi
  test %edi, %edi
  jz 2f
1:
  mov -4(%edx,%edi), %eax
  mov %eax, 24 - 4(%ebp,%edi)
  mov -8(%edx,%edi), %eax
  mov %eax, 24 - 8(%ebp,%edi)
  sub $8, %edi
  jnz 1b
  mov SAVED_SIZE, %edi
2:
.endm

// Gives the record the header of the flag at %esi and of %edi bytes of payload, and publishes it.
.macro publish
  add WEFT_MODULE_ID_BIAS(%ebx), %esi
  mov %esi, %edx
  shl $11, %esi
  shr $21, %edx
  mov %edi, %eax
  shr $2, %eax
  or %eax, %esi
  mov %esi, 16(%ebp)
  shl $12, %eax
  or %eax, %edx
  mov %edx, 20(%ebp)
  prefetcht0 512(%ebp)
  shl $WEFT_RING_COUNT_BITS, %edi
  add $(24 << WEFT_RING_COUNT_BITS | 1), %edi
  add %edi, WEFT_RING_COMMIT(%ecx)
.endm

  .text
  begin weft_entry_block
  .cfi_adjust_cfa_offset 4
  .cfi_rel_offset %ebx, 0
  save %ebp
  save %edi
  save %esi
  save %edx
  save %ecx
  save %eax
  .set .Llocals, 0
  find_flag
  start_sequence fast
  movzwl (%esi), %eax
  cmp $255, %eax
  ja .Lfast_abort
  find_view .Lfast_abort
  reserve .Lfast_abort, SAVED_SIZE
  prefix_and_words
  publish
.Lfast_end:
  .cfi_remember_state
  restore %eax
  restore %ecx
  restore %edx
  restore %esi
  restore %edi
  restore %ebp
  restore %ebx
  ret
  .cfi_restore_state

  // A second sequence serves hand-written events whose plan only copies C strings: find the plan,
#define STEP 0(%esp)
#define STEPS_LEFT 4(%esp)
#define TEXT_START 8(%esp)
  abort_sequence fast
  .set .Llocals, 12
  sub $.Llocals, %esp
  .cfi_def_cfa_offset 32 + 12
  find_flag
  start_sequence text
  movzbl (%esi), %eax
  cmp 1(%esi), %al
  jne .Ltext_abort
  find_view .Ltext_abort
  imul $WEFT_MODULE_ENTRY_SIZE, WEFT_MODULE_TABLE_INDEX(%ebx), %eax
  add WEFT_VIEW_MODULE_PLANS(%ebp), %eax
  mov (%eax), %eax
  sub WEFT_MODULE_FLAGS(%ebx), %esi
  lea (%eax,%esi,2), %esi
  cmp WEFT_VIEW_PLANS_SIZE(%ebp), %esi
  jae .Ltext_abort
  mov WEFT_VIEW_PLANS(%ebp), %ecx
  add (%ecx,%esi), %eax
  cmp WEFT_VIEW_PLANS_SIZE(%ebp), %eax
  jae .Ltext_abort
  add %ecx, %eax
  cmpl $0, WEFT_PLAN_RULES(%eax)
  jne .Ltext_abort
  cmpl $WEFT_STEP_VOUCHED_TEXT, WEFT_PLAN_STEPS(%eax)
  jne .Ltext_abort
  mov %eax, STEP
  mov (%eax), %al
  mov %al, STEPS_LEFT
  // make room for as many bytes as a header's short length can count,
  reserve .Ltext_abort, $(WEFT_TEXT_ROOM - 24)
  prefix_and_words
  // and copy each text, four bytes at a time. %edi counts the payload.
3:
  mov STEP, %esi
  cmpl $WEFT_STEP_VOUCHED_TEXT, WEFT_PLAN_STEPS(%esi)
  jne .Ltext_abort
  movzwl WEFT_PLAN_STEPS + WEFT_STEP_POINTER(%esi), %eax
  cmp SAVED_SIZE, %eax
  jae .Ltext_abort
  add SAVED_WORDS, %eax
  mov (%eax), %esi
  test %esi, %esi
  jz .Ltext_abort
  add $8, %edi
  mov %edi, TEXT_START
  sub %edi, %esi
4:
  lea (%esi,%edi), %eax  // No load may reach into another page, nor a store past the room.
  and $0xfff, %eax
  cmp $0xffc, %eax
  ja .Ltext_abort
  cmp $(WEFT_TEXT_ROOM - 24 - 16), %edi
  ja .Ltext_abort
  mov (%esi,%edi), %edx
  mov %edx, 24(%ebp,%edi)
  add $4, %edi
  lea -0x01010101(%edx), %eax
  not %edx
  and %edx, %eax
  and $0x80808080, %eax
  jz 4b
  bsf %eax, %eax
  shr $3, %eax
  lea -4(%edi,%eax), %eax
  mov TEXT_START, %edx
  sub %edx, %eax
  mov STEP, %esi
  cmp WEFT_PLAN_STEPS + WEFT_STEP_LIMIT(%esi), %ax
  ja .Ltext_abort
  mov %eax, 24 - 8(%ebp,%edx)
  movl $WEFT_READ_WHOLE, 24 - 4(%ebp,%edx)
  lea 7(%edx,%eax), %edi
  and $-8, %edi
  addl $WEFT_STEP_SIZE, STEP
  decb STEPS_LEFT
  jnz 3b
  find_flag
  publish
.Ltext_end:
  add $.Llocals, %esp
  .cfi_def_cfa_offset 32
  jmp .Lfast_end
  .cfi_def_cfa_offset 32 + 12

  abort_sequence text
  find_flag
  lea .Llocals(%esp), %ebp
  .cfi_def_cfa %ebp, 32
  and $-16, %esp
  sub $8, %esp
  push %ebp
  push 4(%ebp)
  push (%ebp)
  push 8(%ebp)
  push %esi
  push %ebx
  call weft_record
  mov %ebp, %esp
  .cfi_def_cfa_register %esp
  jmp .Lfast_end
  end weft_entry_block

  begin weft_syscall
  enter_function
  mov ARGUMENT(0), %eax
  mov ARGUMENT(1), %ebx
  mov ARGUMENT(2), %ecx
  mov ARGUMENT(3), %edx
  mov ARGUMENT(4), %esi
  mov ARGUMENT(5), %edi
  mov ARGUMENT(6), %ebp
  ENTER_KERNEL
  leave_function
  end weft_syscall

// arch_i386.h asserts these.
#define CHANGE_HEADER 0
#define CHANGE_COMMIT 4
#define CHANGE_GATE 12
#define CHANGE_TO 20
#define CHANGE_FROM 24
#define CHANGE_SIZE 28
#define CHANGE_WORD 36
#define CHANGE_VALUE 40

.macro expect ours, theirs
  mov \ours(%ebp), %eax
  cmp %eax, \theirs(%ebx)
  jne .Lapply_abort
.endm

  begin weft_apply_on_cpu
  enter_function
  find_got %eax
  describe_sequence apply
  mov ARGUMENT(0), %edx
  mov ARGUMENT(3), %ebp
  lea .Lapply_sequence@GOTOFF(%eax), %eax
  mov %eax, %gs:WEFT_RSEQ_CS(%edx)
.Lapply_start:
  mov ARGUMENT(1), %eax
  cmp %eax, %gs:WEFT_RSEQ_CPU_ID(%edx)
  jne .Lapply_abort
  mov ARGUMENT(2), %eax
  cmpl $0, (%eax)
  je .Lapply_abort
  mov CHANGE_HEADER(%ebp), %ebx
  expect CHANGE_COMMIT, WEFT_RING_COMMIT
  expect CHANGE_COMMIT+4, WEFT_RING_COMMIT+4
  expect CHANGE_GATE, WEFT_RING_GATE
  expect CHANGE_GATE+4, WEFT_RING_GATE+4
  mov CHANGE_TO(%ebp), %edi
  mov CHANGE_FROM(%ebp), %esi
  mov CHANGE_SIZE(%ebp), %ecx
  jecxz 2f
1:
  mov -4(%esi,%ecx), %eax
  mov %eax, -4(%edi,%ecx)
  sub $4, %ecx
  jnz 1b
2:
  // The only 64-bit store from general registers. No writer can have changed the word meanwhile.
  mov CHANGE_WORD(%ebp), %edi
  mov (%edi), %eax
  mov 4(%edi), %edx
  mov CHANGE_VALUE(%ebp), %ebx
  mov CHANGE_VALUE + 4(%ebp), %ecx
  cmpxchg8b (%edi)
.Lapply_end:
  sete %al
  leave_function
  abort_sequence apply
  xor %eax, %eax
  leave_function
  end weft_apply_on_cpu

  begin weft_copy_after_check
  enter_function
  find_got %ebp
  describe_sequence copy
  lea .Lcopy_sequence@GOTOFF(%ebp), %ebp
  mov ARGUMENT(0), %edi
  mov %ebp, %gs:WEFT_RSEQ_CS(%edi)
  mov $SYS_rt_sigprocmask, %eax
  mov $-1, %ebx
  mov ARGUMENT(2), %ecx
  xor %edx, %edx
  mov $8, %esi
  ENTER_KERNEL
  mov ARGUMENT(1), %edx
  mov ARGUMENT(3), %esi
  cmp $-22, %eax  // EINVAL
  jne .Lcopy_end
.Lcopy_start:
  cmp %ebp, %gs:WEFT_RSEQ_CS(%edi)
  jne .Lcopy_end
1:
  mov -4(%ecx,%esi), %eax
  mov %eax, -4(%edx,%esi)
  sub $4, %esi
  jnz 1b
.Lcopy_end:
  movl $0, %gs:WEFT_RSEQ_CS(%edi)  // Or an interrupted check would take it for its own.
  test %esi, %esi
  sete %al
  leave_function
  abort_sequence copy
  jmp .Lcopy_end
  end weft_copy_after_check

  .section .data.rel.ro, "aw"
  .balign 4
  .globl weft_entries
  .hidden weft_entries
weft_entries:
  .long 0, 0, 0, 0, 0, 0, 0, 0, weft_entry_block

  .section .note.GNU-stack, "", @progbits
