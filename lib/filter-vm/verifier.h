// Proves that a program ends, stays within its stack and reads only its own bytes.
#pragma once

#include "bytecode.h"

namespace weft::filter {

enum class Fault : uint8_t {
  kNone,
  kNotAFilter,
  kNewerVersion,
  kWrongSize,
  kUnknownInstruction,
  kNoSuchOperand,
  kOutsideData,
  kStackUnderflow,
  kStackOverflow,
  kBadJump,
  kBadEnd,
};

struct Verdict {
  Fault fault = Fault::kNone;
  uint32_t instruction = 0;  // Where the fault is.
};

namespace verifier_detail {

struct StackEffect {
  uint32_t takes;
  uint32_t leaves;
};

// The opcodes are numbered in groups of one effect. That of a jump is for when it is not taken.
inline StackEffect EffectOf(Opcode opcode) {
  if (opcode <= Opcode::kOr) return {1, 0};
  if (opcode <= Opcode::kSameText) return {0, 1};
  if (opcode <= Opcode::kToReal) return {1, 1};
  return {2, opcode == Opcode::kLeftToReal ? 2u : 1u};
}

// Whether the data has, at `offset`, a 32-bit count and then that many items.
inline bool HoldsItems(const uint8_t* data, uint64_t size, uint64_t offset, uint64_t item_size) {
  return offset + 4 <= size &&
         ReadUnchecked<uint32_t>(data + offset) * item_size <= size - offset - 4;
}

inline Fault CheckArguments(Instruction instruction, const Header& header, const uint8_t* data) {
  const Opcode opcode = instruction.opcode;
  if (opcode > Opcode::kCompareReal || instruction.reserved != 0) return Fault::kUnknownInstruction;
  const bool loads = opcode >= Opcode::kLoad && opcode <= Opcode::kSameText;
  if ((loads && instruction.a >= header.operand_count) ||
      (opcode == Opcode::kSameText && instruction.b >= header.operand_count)) {
    return Fault::kNoSuchOperand;
  }
  if ((opcode == Opcode::kConstant && uint64_t{instruction.b} + 8 > header.data_size) ||
      (opcode == Opcode::kMatch && !HoldsItems(data, header.data_size, instruction.b, 1)) ||
      (opcode == Opcode::kInSet && !HoldsItems(data, header.data_size, instruction.b, 8))) {
    return Fault::kOutsideData;
  }
  return Fault::kNone;
}

}  // namespace verifier_detail

// Jumps nest like brackets, so that one pass with a fixed table can check them.
inline constexpr uint32_t kMaxOpenJumps = 144;

// `operand_count` is how many operands the loader will have.
inline Verdict Verify(const uint8_t* program, size_t size, uint32_t operand_count) {
  if (size < sizeof(Header)) return {Fault::kNotAFilter};
  const auto header = ReadUnchecked<Header>(program);
  if (header.magic != kMagic || header.version == 0) return {Fault::kNotAFilter};
  if (header.version > kVersion) return {Fault::kNewerVersion};
  const uint64_t code_size = uint64_t{header.instruction_count} * sizeof(Instruction);
  if (size > kMaxProgramSize || size != sizeof(Header) + code_size + header.data_size) {
    return {Fault::kWrongSize};
  }
  if (header.operand_count > operand_count) return {Fault::kNoSuchOperand};

  const uint8_t* code = program + sizeof(Header);
  uint32_t targets[kMaxOpenJumps];
  uint8_t target_depths[kMaxOpenJumps];
  uint32_t open_jumps = 0;
  uint32_t depth = 0;
  for (uint32_t at = 0; at < header.instruction_count; ++at) {
    for (; open_jumps > 0 && targets[open_jumps - 1] == at; --open_jumps) {
      if (target_depths[open_jumps - 1] != depth) return {Fault::kBadJump, at};
    }
    const auto instruction = ReadUnchecked<Instruction>(code + at * sizeof(Instruction));
    const Fault fault = verifier_detail::CheckArguments(instruction, header, code + code_size);
    if (fault != Fault::kNone) return {fault, at};
    const verifier_detail::StackEffect effect = verifier_detail::EffectOf(instruction.opcode);
    if (depth < effect.takes) return {Fault::kStackUnderflow, at};

    if (instruction.opcode == Opcode::kReturn) {
      const bool last = at + 1 == header.instruction_count;
      return {last && depth == 1 ? Fault::kNone : Fault::kBadEnd, at};
    }
    if (instruction.opcode == Opcode::kAnd || instruction.opcode == Opcode::kOr) {
      const uint32_t limit =
          open_jumps > 0 ? targets[open_jumps - 1] : header.instruction_count - 1;
      if (instruction.b <= at || instruction.b > limit || open_jumps == kMaxOpenJumps) {
        return {Fault::kBadJump, at};
      }
      targets[open_jumps] = instruction.b;
      target_depths[open_jumps++] = static_cast<uint8_t>(depth);
    }
    depth = depth - effect.takes + effect.leaves;
    if (depth > kMaxStackDepth) return {Fault::kStackOverflow, at};
  }
  return {Fault::kBadEnd, header.instruction_count};
}

}  // namespace weft::filter
