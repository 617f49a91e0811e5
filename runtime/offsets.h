// The layouts that assembly relies on. state.h asserts each against its struct.
#pragma once

#define WEFT_RSEQ_CPU_ID 4
#define WEFT_RSEQ_CS 8
#define WEFT_RSEQ_SIGNATURE 0x53053053

#define WEFT_MODULE_FLAGS 8
#define WEFT_MODULE_ID_BIAS 176
#define WEFT_MODULE_TABLE_INDEX 180
#define WEFT_MODULE_ENTRY_SIZE 96

#define WEFT_THREAD_TID 0
#define WEFT_THREAD_STAMP 4

#define WEFT_VIEW_RANGE 0
#define WEFT_VIEW_DATA 8
#define WEFT_VIEW_DATA_STRIDE 16
#define WEFT_VIEW_RING_MASK 24
#define WEFT_VIEW_CAPACITY 32
#define WEFT_VIEW_CPU_RINGS 36
#define WEFT_VIEW_EPOCH 40
#define WEFT_VIEW_STAMP 44
#define WEFT_VIEW_PLANS 48
#define WEFT_VIEW_PLANS_SIZE 56
#define WEFT_VIEW_MODULE_PLANS 64

#define WEFT_PLAN_STEPS 8
#define WEFT_STEP_SIZE 16
#define WEFT_STEP_POINTER 4
#define WEFT_STEP_LIMIT 10
#define WEFT_STEP_VOUCHED_TEXT 0x0101  // Its first four bytes: kind, options and source.
#define WEFT_READ_WHOLE 1
#define WEFT_TEXT_ROOM 1024

#define WEFT_RING_HEADER_SHIFT 8
#define WEFT_RING_COMMIT 0
#define WEFT_RING_GATE 8
#define WEFT_RING_COUNT_BITS 14
