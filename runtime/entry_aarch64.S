// What an enabled probe calls, through its module's thunk. On entry:
//
//   x9   the stack pointer as it was on entry to the probe's function, 8 above its frame
//   x10  the flag's address, plus 1 if SVE registers may be live
//   x16  the module
//
// The words are where abi/module.h says. Every register but x10 to x17, x30 and the flags is
// preserved.
//
// The fast path is that of entry_x86_64.S, and needs no stack. It reaches a view and a ring through
// the pointers that it has loaded, which orders those loads, and publishes with a store-release. A
// sequence is abandoned with x9, x10, x16 and the words intact.

#include "runtime/offsets.h"

#define BTI_C hint #34
#define SIGN_RETURN_ADDRESS hint #25  // paciasp
#define CHECK_RETURN_ADDRESS hint #29  // autiasp

.macro begin name
  .balign 64
  .type \name, %function
\name:
  .cfi_startproc
.endm

.macro end name
  .cfi_endproc
  .size \name, . - \name
.endm

// Starts the sequence `name`. Leaves the thread pointer in x11 and the rseq area in x12.
.macro start_sequence name
  .pushsection .data.rel.ro.weft_rseq, "aw"
  .balign 32
.L\name\()_sequence:
  .long 0, 0
  .quad .L\name\()_start, .L\name\()_end - .L\name\()_start, .L\name\()_slow
  .popsection
  mrs x11, tpidr_el0
  adrp x12, weft_rseq_offset
  ldr x12, [x12, :lo12:weft_rseq_offset]
  add x12, x11, x12
  adrp x13, .L\name\()_sequence
  add x13, x13, :lo12:.L\name\()_sequence
  str x13, [x12, WEFT_RSEQ_CS]
.L\name\()_start:
.endm

.macro abort_sequence name
  .inst WEFT_RSEQ_SIGNATURE  // A breakpoint.
.L\name\()_slow:
.endm

// Leaves in x13 the view of the slot that the flag's value in x13 names, or jumps to `slow`.
.macro find_view slow
  adrp x14, weft_process  // It starts a page.
  ldr x13, [x14, x13, lsl #3]
  cbz x13, \slow
.endm

// Leaves the ring's header in x14, its `commit` in x15, the place for `size` bytes in x12 and the
// thread's id in w11, or jumps to `slow`.
.macro reserve size, slow
  adrp x14, :gottprel:weft_thread
  ldr x14, [x14, :gottprel_lo12:weft_thread]
  ldr x11, [x11, x14]  // The id, and above it the stamp.
  ldr w12, [x12, WEFT_RSEQ_CPU_ID]
  ldr w14, [x13, WEFT_VIEW_CPU_RINGS]
  ldr w15, [x13, WEFT_VIEW_STAMP]
  cmp x15, x11, lsr #32
  ccmp w12, w14, #2, eq
  b.hs \slow
  ldp x14, x17, [x13, WEFT_VIEW_RANGE]
  add x14, x14, x12, lsl #WEFT_RING_HEADER_SHIFT
  ldr x15, [x13, WEFT_VIEW_DATA_STRIDE]
  madd x12, x12, x15, x17
  ldrh w15, [x14, WEFT_RING_GATE]
  ldr w17, [x13, WEFT_VIEW_EPOCH]
  cmp w15, w17
  b.ne \slow
  ldr x15, [x14, WEFT_RING_COMMIT]
  ldr x17, [x13, WEFT_VIEW_RING_MASK]
  and x17, x17, x15, lsr #WEFT_RING_COUNT_BITS
  add x12, x12, x17
  ldr w13, [x13, WEFT_VIEW_CAPACITY]
  and w17, w17, w13
  add w17, w17, \size
  cmp w17, w13
  b.hi \slow
.endm

// Fills in the abi::RecordPrefix at x12, but for its header, whose id it leaves in x11.
.macro prefix
  mrs x13, cntvct_el0
  sub x17, x9, #8
  lsr x17, x17, #3
  bfi x11, x17, #32, #32
  stp x13, x11, [x12]
  ldr w11, [x16, WEFT_MODULE_ID_BIAS]
  add w11, w11, w10
  lsr w11, w11, #1
  lsl x11, x11, #12
.endm

// Stores words `index` - 1 and `index` of the `count` that there are. The header is word -1.
.macro pair index, count, first, second
  .if \index < \count
    stp \first, \second, [x12, 16 + 8 * \index]
  .elseif \index == \count
    str \first, [x12, 16 + 8 * \index]
  .endif
.endm

.macro entry name, count
  begin \name
  BTI_C
  start_sequence \name
  and x13, x10, #-2
  ldrh w13, [x13]
  cmp w13, #255
  b.hi .L\name\()_slow
  find_view .L\name\()_slow
  reserve (24+8*\count), .L\name\()_slow
  prefix
  .if \count > 0
    mov x13, #(2 * \count)
    orr x13, x13, x13, lsl #44
    orr x11, x11, x13
  .endif
  pair 0, \count, x11, x0
  pair 2, \count, x1, x2
  pair 4, \count, x3, x4
  pair 6, \count, x5, xzr
  prfm pstl1keep, [x12, 512]
  add x15, x15, #((24 + 8 * \count) << WEFT_RING_COUNT_BITS)
  add x15, x15, #1
  stlr x15, [x14]  // Release: pairs with the loads in ring::Reader.
.L\name\()_end:
  ret
  abort_sequence \name
  mov x11, #0
  mov w12, #(8 * \count)
  b weft_entry_general
  end \name
.endm

  .text
  entry weft_entry_0, 0
  entry weft_entry_1, 1
  entry weft_entry_2, 2
  entry weft_entry_3, 3
  entry weft_entry_4, 4
  entry weft_entry_5, 5
  entry weft_entry_6, 6

  begin weft_entry_block
  BTI_C
  mov x11, x0
  mov w12, w1
  b weft_entry_general
  end weft_entry_block

// `operation` is str or ldr.
.macro move_sve_registers operation
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \operation z\n, [sp, #3 + \n, mul vl]
  .endr
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    \operation p\n, [sp, #\n, mul vl]
  .endr
.endm

// Takes w12 bytes of words at x11, or if that is 0, in the argument registers, which are saved in
// order for that.
  begin weft_entry_general
  SIGN_RETURN_ADDRESS
  .cfi_negate_ra_state
  stp x29, x30, [sp, #-112]!
  .cfi_def_cfa_offset 112
  .cfi_rel_offset x29, 0
  .cfi_rel_offset x30, 8
  mov x29, sp
  .cfi_def_cfa_register x29
  stp x0, x1, [x29, 16]
  stp x2, x3, [x29, 32]
  stp x4, x5, [x29, 48]
  stp x6, x7, [x29, 64]
  stp x8, x9, [x29, 80]
  str x18, [x29, 96]
  mov x0, x16
  and x1, x10, #-2
  sub x2, x9, #8
  add x3, x29, #16
  cmp x11, #0
  csel x3, x3, x11, eq
  mov w4, w12

  // A second sequence serves hand-written events whose plan only copies C strings: find the plan,
  start_sequence text
  ldarh w14, [x1]  // Acquire: pairs with the consumer, which writes the plans first.
  and w13, w14, #255
  cmp w13, w14, lsr #8
  b.ne .Ltext_slow
  find_view .Ltext_slow
  ldr w14, [x16, WEFT_MODULE_TABLE_INDEX]
  mov w15, #WEFT_MODULE_ENTRY_SIZE
  mul w14, w14, w15
  ldr x6, [x13, WEFT_VIEW_MODULE_PLANS]
  ldr w14, [x6, x14]
  ldr x15, [x16, WEFT_MODULE_FLAGS]
  sub x15, x1, x15
  add x15, x14, x15, lsl #1
  ldr x6, [x13, WEFT_VIEW_PLANS]
  ldr x7, [x13, WEFT_VIEW_PLANS_SIZE]
  cmp x15, x7
  b.hs .Ltext_slow
  ldr w15, [x6, x15]
  add x14, x14, x15
  cmp x14, x7
  b.hs .Ltext_slow
  add x6, x6, x14
  ldr w14, [x6, WEFT_PLAN_RULES]
  cbnz w14, .Ltext_slow
  ldr w14, [x6, WEFT_PLAN_STEPS]
  cmp w14, #WEFT_STEP_VOUCHED_TEXT
  b.ne .Ltext_slow
  // make room for as many bytes as a header's short length can count,
  sub w14, w4, #1
  cmp w14, #(WEFT_TEXT_ROOM / 2)
  b.hs .Ltext_slow
  reserve WEFT_TEXT_ROOM, .Ltext_slow
  prefix
  str x11, [x12, 16]
  add x12, x12, #24
  // copy the words,
  mov x8, #0
3:
  ldr x11, [x3, x8]
  str x11, [x12, x8]
  add x8, x8, #8
  cmp x8, x4
  b.lo 3b
  // and then each text. x8 counts the payload, and w7 the steps.
  ldrb w7, [x6]
  mov x30, #0x0101010101010101
4:
  ldr w11, [x6, WEFT_PLAN_STEPS]
  cmp w11, #WEFT_STEP_VOUCHED_TEXT
  b.ne .Ltext_slow
  ldrh w11, [x6, WEFT_PLAN_STEPS + WEFT_STEP_POINTER]
  cmp x11, x4
  b.hs .Ltext_slow
  ldr x13, [x3, x11]
  cbz x13, .Ltext_slow
  add x8, x8, #8
  // Only an aligned word is certain to have one memory tag. The bytes ahead of the text count as
  // non-zero, and go where its abi::ReadResult will be.
  and x17, x13, #7
  sub x5, x8, x17
  sub x13, x13, x17
  lsl x17, x17, #3
  mov x11, #-1
  lsl x17, x11, x17
  ldr x11, [x13], #8
  orn x11, x11, x17
5:
  cmp x5, #(WEFT_TEXT_ROOM - 24 - 16)
  b.hi .Ltext_slow
  str x11, [x12, x5]
  sub x17, x11, x30
  bic x17, x17, x11
  ands x17, x17, #0x8080808080808080
  b.ne 6f
  add x5, x5, #8
  ldr x11, [x13], #8
  b 5b
6:
  rbit x17, x17
  clz x17, x17
  add x5, x5, x17, lsr #3
  sub x11, x5, x8
  ldrh w13, [x6, WEFT_PLAN_STEPS + WEFT_STEP_LIMIT]
  cmp x11, x13
  b.hi .Ltext_slow
  mov w13, #WEFT_READ_WHOLE
  add x17, x12, x8
  stp w11, w13, [x17, -8]
  add x8, x5, #7
  and x8, x8, #-8
  add x6, x6, #WEFT_STEP_SIZE
  subs w7, w7, #1
  b.ne 4b
  ldr x11, [x12, -8]
  orr x11, x11, x8, lsl #42
  orr x11, x11, x8, lsr #2
  str x11, [x12, -8]
  prfm pstl1keep, [x12, 512]
  add x8, x8, #24
  add x15, x15, x8, lsl #WEFT_RING_COUNT_BITS
  add x15, x15, #1
  stlr x15, [x14]  // Release: pairs with the loads in ring::Reader.
.Ltext_end:
  b 1f
  abort_sequence text
  mov x5, x29
  tbnz x10, #0, 2f
  bl weft_record
1:
  ldp x0, x1, [x29, 16]
  ldp x2, x3, [x29, 32]
  ldp x4, x5, [x29, 48]
  ldp x6, x7, [x29, 64]
  ldp x8, x9, [x29, 80]
  ldr x18, [x29, 96]
  .cfi_remember_state
  .cfi_def_cfa_register sp
  ldp x29, x30, [sp], #112
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  CHECK_RETURN_ADDRESS
  .cfi_negate_ra_state
  ret
  .cfi_restore_state

  // A system call clears the predicates, and all but 128 bits of each vector.
  .arch_extension sve
2:
  addvl sp, sp, #-32
  addvl sp, sp, #-3
  move_sve_registers str
  rdffr p0.b
  str p0, [sp, #16, mul vl]
  bl weft_record
  ldr p0, [sp, #16, mul vl]
  wrffr p0.b
  move_sve_registers ldr
  mov sp, x29
  b 1b
  end weft_entry_general

  .section .data.rel.ro, "aw"
  .balign 8
  .globl weft_entries
  .hidden weft_entries
weft_entries:
  .quad weft_entry_0, weft_entry_1, weft_entry_2, weft_entry_3, weft_entry_4, weft_entry_5
  .quad weft_entry_6, weft_entry_1, weft_entry_block

// Says that this code allows branch target checks, and signs its return addresses.
  .section .note.gnu.property, "a", %note
  .balign 8
  .long 4, 16, 5
  .asciz "GNU"
  .long 0xc0000000, 4, 3, 0

  .section .note.GNU-stack, "", %progbits
