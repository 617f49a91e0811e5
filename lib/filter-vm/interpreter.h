#pragma once

#include "bytecode.h"
#include "real_bits.h"
#include "text_match.h"

namespace weft::filter {

// Gives an event's operands, by the numbers that the compiler's resolver chose. A load that returns
// false (no such element, unreadable memory) rejects the event. It must be safe to ask for any
// operand in either way, and the last two texts must stay valid.
template <typename T>
concept OperandLoader = requires(T loader, uint16_t operand, uint64_t& word, Text& text) {
  static_cast<bool>(loader.LoadWord(operand, word));
  static_cast<bool>(loader.LoadText(operand, text));
};

// `set` is a 32-bit count and that many words, in rising order.
inline bool SetHolds(const uint8_t* set, uint64_t word) {
  uint32_t low = 0;
  uint32_t high = ReadUnchecked<uint32_t>(set);
  while (low < high) {
    const uint32_t middle = low + (high - low) / 2;
    const auto member = ReadUnchecked<uint64_t>(set + 4 + size_t{middle} * 8);
    if (member == word) return true;
    if (member < word) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return false;
}

// Whether the event passes. Verify must have accepted `program`.
template <OperandLoader Loader>
bool RunUnchecked(const uint8_t* program, Loader& loader) {
  const uint8_t* const code = program + sizeof(Header);
  const uint8_t* const data =
      code + ReadUnchecked<Header>(program).instruction_count * sizeof(Instruction);
  // The top of the stack stays in a register, and `below` points past the word under it.
  uint64_t stack[kMaxStackDepth];
  uint64_t* below = stack;
  uint64_t top = 0;
  for (const uint8_t* next = code;;) {
    const auto [opcode, reserved, a, b] = ReadUnchecked<Instruction>(next);
    next += sizeof(Instruction);
    switch (opcode) {
      case Opcode::kReturn:
        return top != 0;
      case Opcode::kAnd:
      case Opcode::kOr:
        if ((top != 0) == (opcode == Opcode::kOr)) {
          next = code + b * sizeof(Instruction);
        } else {
          top = *--below;
        }
        break;
      case Opcode::kConstant:
        *below++ = top;
        top = ReadUnchecked<uint64_t>(data + b);
        break;
      case Opcode::kLoad: {
        uint64_t word = 0;
        if (!loader.LoadWord(a, word)) return false;
        *below++ = top;
        top = word;
        break;
      }
      case Opcode::kMatch: {
        Text text;
        if (!loader.LoadText(a, text)) return false;
        *below++ = top;
        top = PatternMatches(data + b + 4, ReadUnchecked<uint32_t>(data + b), text);
        break;
      }
      case Opcode::kSameText: {
        Text left;
        Text right;
        if (!loader.LoadText(a, left) || !loader.LoadText(static_cast<uint16_t>(b), right)) {
          return false;
        }
        *below++ = top;
        top = SameText(left, right);
        break;
      }
      case Opcode::kInSet:
        top = SetHolds(data + b, top);
        break;
      case Opcode::kNegate:
        top = -top;
        break;
      case Opcode::kComplement:
        top = ~top;
        break;
      case Opcode::kIsZero:
        top = top == 0;
        break;
      case Opcode::kIsNotZero:
        top = top != 0;
        break;
      case Opcode::kNegateReal:
        top ^= kRealSign;
        break;
      case Opcode::kRealIsNotZero:
        top = (top & ~kRealSign) != 0;
        break;
      case Opcode::kWidenFloat:
        top = FloatToRealBits(static_cast<uint32_t>(top));
        break;
      case Opcode::kToReal:
        top = IntegerToRealBits(top);
        break;
      case Opcode::kLeftToReal:
        below[-1] = IntegerToRealBits(below[-1]);
        break;
      case Opcode::kShiftLeft:
        if (top > 63) return false;
        top = *--below << top;
        break;
      case Opcode::kShiftRight:
        if (top > 63) return false;
        top = *--below >> top;
        break;
      case Opcode::kBitAnd:
        top &= *--below;
        break;
      case Opcode::kBitXor:
        top ^= *--below;
        break;
      case Opcode::kBitOr:
        top |= *--below;
        break;
      case Opcode::kCompare:
        top = (OrderOfIntegers(static_cast<int64_t>(*--below), static_cast<int64_t>(top)) & a) != 0;
        break;
      case Opcode::kCompareReal:
        top = (OrderOfReals(*--below, top) & a) != 0;
        break;
    }
  }
}

}  // namespace weft::filter
