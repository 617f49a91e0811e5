// What the BPF program needs to know of the CPU. This is C.
#pragma once

#if defined(WEFT_TARGET_x86_64)

enum { kSavedRegisters = 21, kProgramCounter = 16, kStackPointer = 19, kSystemCallNumber = 15 };

// CF, PF, ZF, SF and OF.
static inline unsigned ConditionIndex(const unsigned long long* registers) {
  const unsigned long long flags = registers[18];
  return (flags & 1) | (flags >> 1 & 2) | (flags >> 4 & 12) | (flags >> 7 & 16);
}

// A 32-bit program has other numbers for its system calls.
static inline int IsNative(const unsigned long long* registers) {
  return (registers[17] & 0xffff) == 0x33;
}

#elif defined(WEFT_TARGET_aarch64)

enum { kSavedRegisters = 34, kProgramCounter = 32, kStackPointer = 31, kSystemCallNumber = 8 };

// V, C, Z and N.
static inline unsigned ConditionIndex(const unsigned long long* registers) {
  return registers[33] >> 28 & 15;
}

static inline int IsNative(const unsigned long long* registers) {
  return (registers[33] & 0x10) == 0;
}

#endif
