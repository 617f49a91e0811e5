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

// `set` is `count` words, in rising order.
inline bool SetHolds(const uint8_t* set, uint32_t count, uint64_t word) {
  uint32_t low = 0;
  uint32_t high = count;
  while (low < high) {
    const uint32_t middle = low + (high - low) / 2;
    const auto member = ReadUnchecked<uint64_t>(set + size_t{middle} * 8);
    if (member == word) return true;
    if (member < word) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return false;
}

enum class Truth : uint8_t { kFalse, kTrue, kMalformed };

// Whether the event passes. The answer means something only if Verify accepts `program`. But any
// bytes are safe, even ones that change meanwhile: it ends, and reads only those `size` bytes.
template <OperandLoader Loader>
Truth Run(const uint8_t* program, size_t size, Loader& loader) {
  if (size < sizeof(Header)) return Truth::kMalformed;
  Header header{.magic = ReadOnce(program),
                .version = static_cast<uint16_t>(ReadOnce(program + 4)),
                .instruction_count = ReadOnce(program + 8),
                .data_size = ReadOnce(program + 12)};
  const uint64_t code_size = uint64_t{header.instruction_count} * sizeof(Instruction);
  if (header.magic != kMagic || header.version > kVersion ||
      size != sizeof(Header) + code_size + header.data_size) {
    return Truth::kMalformed;
  }
  const uint8_t* const code = program + sizeof(Header);
  const uint8_t* const data = code + code_size;
  // Finds a 32-bit count in the data, and that many items after it.
  const auto find_items = [&](uint64_t offset, uint64_t item_size, uint32_t& count) {
    if (offset + 4 > header.data_size) return false;
    count = ReadOnce(data + offset);
    return count * item_size <= header.data_size - offset - 4;
  };

  // The top of the stack stays in a register.
  uint64_t stack[kMaxStackDepth];
  uint32_t depth = 0;
  uint64_t top = 0;
  const auto push = [&](uint64_t word) {
    stack[depth++ % kMaxStackDepth] = top;
    top = word;
  };
  const auto pop = [&]() -> uint64_t { return depth > 0 ? stack[--depth % kMaxStackDepth] : 0; };
  for (uint32_t next = 0; next < header.instruction_count;) {
    const uint8_t* const instruction = code + next++ * sizeof(Instruction);
    const uint32_t first_half = ReadOnce(instruction);
    const auto opcode = static_cast<Opcode>(first_half & 0xff);
    const auto a = static_cast<uint16_t>(first_half >> 16);
    const uint32_t b = ReadOnce(instruction + 4);
    uint32_t count = 0;
    switch (opcode) {
      case Opcode::kReturn:
        return top != 0 ? Truth::kTrue : Truth::kFalse;
      case Opcode::kAnd:
      case Opcode::kOr:
        if (b < next) return Truth::kMalformed;
        if ((top != 0) == (opcode == Opcode::kOr)) {
          next = b;
        } else {
          top = pop();
        }
        break;
      case Opcode::kConstant:
        if (uint64_t{b} + 8 > header.data_size) return Truth::kMalformed;
        push(ReadUnchecked<uint64_t>(data + b));
        break;
      case Opcode::kLoad: {
        uint64_t word = 0;
        if (!loader.LoadWord(a, word)) return Truth::kFalse;
        push(word);
        break;
      }
      case Opcode::kMatch: {
        Text text;
        if (!find_items(b, 1, count)) return Truth::kMalformed;
        if (!loader.LoadText(a, text)) return Truth::kFalse;
        push(PatternMatches(data + b + 4, count, text));
        break;
      }
      case Opcode::kSameText: {
        Text left;
        Text right;
        if (!loader.LoadText(a, left) || !loader.LoadText(static_cast<uint16_t>(b), right)) {
          return Truth::kFalse;
        }
        push(SameText(left, right));
        break;
      }
      case Opcode::kInSet:
        if (!find_items(b, 8, count)) return Truth::kMalformed;
        top = SetHolds(data + b + 4, count, top);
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
      case Opcode::kLeftToReal: {
        const uint64_t left = IntegerToRealBits(pop());
        stack[depth++ % kMaxStackDepth] = left;
        break;
      }
      case Opcode::kShiftLeft:
        if (top > 63) return Truth::kFalse;
        top = pop() << top;
        break;
      case Opcode::kShiftRight:
        if (top > 63) return Truth::kFalse;
        top = pop() >> top;
        break;
      case Opcode::kBitAnd:
        top &= pop();
        break;
      case Opcode::kBitXor:
        top ^= pop();
        break;
      case Opcode::kBitOr:
        top |= pop();
        break;
      case Opcode::kCompare:
        top = (OrderOfIntegers(static_cast<int64_t>(pop()), static_cast<int64_t>(top)) & a) != 0;
        break;
      case Opcode::kCompareReal:
        top = (OrderOfReals(pop(), top) & a) != 0;
        break;
      default:
        return Truth::kMalformed;
    }
  }
  return Truth::kMalformed;
}

}  // namespace weft::filter
