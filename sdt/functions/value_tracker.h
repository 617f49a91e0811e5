// Follows bytes through a straight run of instructions, as they are copied between registers and
// the stack. That tells which other instruction a probe can move to and still see the same values,
// and where there is a readable copy of a floating-point register.
#pragma once

#include <array>
#include <map>

#include "functions/binary.h"

namespace weft::functions {

class ValueTracker {
 public:
  // Bytes with one id are equal.
  using Id = uint32_t;

  explicit ValueTracker(Cfa cfa);

  // Returns whether it cannot fault, and changes nothing that anyone outside the function can see.
  bool Step(const isa::Instruction& instruction);

  // Takes the CFA to be there from now on.
  void Settle(Cfa cfa) { from_cfa_[cfa.base] = -cfa.offset; }

  Id IdOf(isa::Register holder, uint32_t byte) const { return registers_[holder][byte % kWidth]; }
  // Where BPF could now read a byte. `hint` is tried first.
  std::optional<isa::Operand> Find(Id id, const isa::Operand& hint) const;
  // The memory at so many bytes from the CFA, if some register is known to lead there.
  std::optional<isa::Operand> StackAt(int64_t offset) const;
  std::optional<int64_t> DistanceFromCfa(isa::Register one) const { return from_cfa_[one]; }
  // Where the byte was at the start that was first stored so far from the CFA.
  std::optional<isa::Operand> OriginOfStored(int64_t offset) const;

 private:
  static constexpr uint32_t kWidth = 16;
  static constexpr Id kFirstFresh = isa::kRegisterCount * kWidth;

  std::optional<int64_t> StackOffset(const isa::Operand& memory) const;
  bool IsSafe(int64_t offset) const;

  std::array<std::array<Id, kWidth>, isa::kRegisterCount> registers_;
  std::array<std::optional<int64_t>, isa::kRegisterCount> from_cfa_;
  std::map<int64_t, Id> stack_;
  std::map<int64_t, Id> first_stored_;
  std::map<Id, int64_t> loaded_from_caller_;
  Id next_ = kFirstFresh;
};

}  // namespace weft::functions
