// A compiled filter. docs/formats/filter-bytecode.md describes each instruction.
//
//   Header | Instruction x instruction_count | data_size bytes of constants and patterns
//
// The machine has a stack of 64-bit words, each an integer or the bits of a double. Text never goes
// on the stack, so no word is ever used as an address and a wrong type cannot do harm.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace weft::filter {

inline constexpr uint32_t kMagic = 0x544c4657;  // "WFLT"
inline constexpr uint16_t kVersion = 1;
inline constexpr uint32_t kMaxStackDepth = 32;
inline constexpr uint32_t kMaxProgramSize = 1 << 20;

struct Header {
  uint32_t magic;
  uint16_t version;
  uint16_t operand_count;
  uint32_t instruction_count;
  uint32_t data_size;
};
static_assert(sizeof(Header) == 16);

// The numbers are part of the format.
enum class Opcode : uint8_t {
  kReturn = 0,
  kAnd = 1,
  kOr = 2,

  kConstant = 3,
  kLoad = 4,
  kMatch = 5,
  kSameText = 6,

  kInSet = 7,
  kNegate = 8,
  kComplement = 9,
  kIsZero = 10,
  kIsNotZero = 11,
  kNegateReal = 12,
  kRealIsNotZero = 13,
  kWidenFloat = 14,
  kToReal = 15,

  kLeftToReal = 16,

  kShiftLeft = 17,
  kShiftRight = 18,
  kBitAnd = 19,
  kBitXor = 20,
  kBitOr = 21,
  kCompare = 22,
  kCompareReal = 23,
};

// How two values can stand to each other. A comparison names those for which it is true.
inline constexpr uint16_t kLess = 1;
inline constexpr uint16_t kEqual = 2;
inline constexpr uint16_t kGreater = 4;
inline constexpr uint16_t kUnordered = 8;

struct Instruction {
  Opcode opcode;
  uint8_t reserved;
  uint16_t a;
  uint32_t b;
};
static_assert(sizeof(Instruction) == 8);

// Reads at any alignment. The constant size keeps this from becoming a call to libc.
template <typename T>
[[gnu::always_inline]] inline T ReadUnchecked(const uint8_t* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

// For a word that is checked and then used: the compiler may not fetch it a second time.
[[gnu::always_inline]] inline uint32_t ReadOnce(const uint8_t* from) {
  auto word = ReadUnchecked<uint32_t>(from);
  asm("" : "+r"(word));
  return word;
}

}  // namespace weft::filter
