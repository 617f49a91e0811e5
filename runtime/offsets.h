// The layouts that assembly relies on. state.h asserts each against its struct.
#pragma once

#define WEFT_RSEQ_CPU_ID 4
#define WEFT_RSEQ_CS 8
#define WEFT_RSEQ_SIGNATURE 0x53053053

#define WEFT_MODULE_ID_BIAS 176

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

#define WEFT_RING_HEADER_SHIFT 8
#define WEFT_RING_COMMIT 0
#define WEFT_RING_GATE 8
#define WEFT_RING_COUNT_BITS 14
