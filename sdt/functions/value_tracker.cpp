#include "functions/value_tracker.h"

namespace weft::functions {

using isa::kMachine;
using isa::kZero;
using isa::Operand;
using isa::Register;

ValueTracker::ValueTracker(Cfa cfa) {
  for (Id id = 0; id < kFirstFresh; ++id) registers_[id / kWidth][id % kWidth] = id;
  if (cfa.base != kZero) from_cfa_[cfa.base] = -cfa.offset;
}

std::optional<int64_t> ValueTracker::StackOffset(const Operand& memory) const {
  if (memory.index != kZero || !from_cfa_[memory.base]) return std::nullopt;
  return *from_cfa_[memory.base] + memory.offset;
}

bool ValueTracker::Step(const isa::Instruction& instruction) {
  constexpr int64_t kMaxFrame = 4096;  // Further down there may be a guard page.
  const isa::Instruction::Copy& copy = instruction.copy;
  const bool touches = instruction.memory_size != 0;
  const std::optional<int64_t> slot =
      touches && instruction.is_plain ? StackOffset(instruction.memory) : std::nullopt;

  std::array<Id, kWidth> copied{};
  for (uint32_t i = 0; i < copy.size; ++i) {
    if (copy.from != kZero) {
      copied[i] = registers_[copy.from][i];
    } else if (slot) {
      const auto [known, is_new] = stack_.try_emplace(*slot + i, next_++);
      copied[i] = known->second;
      if (is_new && *slot >= 0) loaded_from_caller_.emplace(copied[i], *slot + i);
    } else {
      copied[i] = next_++;
    }
  }
  const std::optional<int64_t> addend = from_cfa_[instruction.sum.from];
  for (Register one = 0; one < isa::kRegisterCount; ++one) {
    if ((instruction.writes & isa::Only(one)) == 0) continue;
    for (uint32_t i = 0; i < kWidth; ++i)
      registers_[one][i] = one == copy.to && i < copy.size ? copied[i] : next_++;
    from_cfa_[one].reset();
  }
  if (instruction.sum.to != kZero && addend)
    from_cfa_[instruction.sum.to] = *addend + instruction.sum.constant;
  if (!instruction.is_plain || (instruction.stores && !slot)) stack_.clear();
  for (uint32_t i = 0; instruction.stores && slot && i < instruction.memory_size; ++i) {
    stack_[*slot + i] = copy.to == kZero && i < copy.size ? copied[i] : next_++;
    first_stored_.emplace(*slot + i, stack_[*slot + i]);
  }

  if (!instruction.is_plain || !touches) return instruction.is_plain;
  if (slot) {
    return *slot > -kMaxFrame &&
           (!instruction.stores || *slot + instruction.memory_size <= -kMachine.entry_cfa);
  }
  const Operand& memory = instruction.memory;
  return !instruction.stores && memory.index == kZero &&
         (memory.base == kMachine.program_counter || memory.base == isa::kThreadPointer);
}

std::optional<Operand> ValueTracker::StackAt(int64_t offset) const {
  Register base = kMachine.stack_pointer;
  for (Register one = 0; !from_cfa_[base] && one < kZero; ++one) base = one;
  if (!from_cfa_[base]) return std::nullopt;
  return Operand{.in_memory = true, .base = base, .offset = offset - *from_cfa_[base]};
}

// From a signal handler. If the stack pointer is not known, it is within a frame that is in use.
bool ValueTracker::IsSafe(int64_t offset) const {
  const std::optional<int64_t>& top = from_cfa_[kMachine.stack_pointer];
  return !top || offset >= *top - kMachine.red_zone;
}

std::optional<Operand> ValueTracker::Find(Id id, const Operand& hint) const {
  if (hint.in_memory) {
    const auto found = stack_.find(StackOffset(hint).value_or(INT64_MAX));
    if (found != stack_.end() && found->second == id && IsSafe(found->first)) return hint;
  } else if (hint.base < kZero && hint.first_byte < 8 && IdOf(hint.base, hint.first_byte) == id) {
    return hint;
  }
  for (Register one = 0; one < kZero; ++one) {
    for (uint8_t byte = 0; byte < 8; ++byte) {
      if (registers_[one][byte] == id) return Operand{.base = one, .first_byte = byte};
    }
  }
  for (const auto& [offset, held] : stack_) {
    if (held == id && IsSafe(offset)) return StackAt(offset);
  }
  return std::nullopt;
}

std::optional<Operand> ValueTracker::OriginOfStored(int64_t offset) const {
  const auto stored = first_stored_.find(offset);
  if (stored == first_stored_.end()) return std::nullopt;
  const Id id = stored->second;
  if (id < kFirstFresh) {
    if ((kMachine.arguments & isa::Only(id / kWidth)) == 0) return std::nullopt;
    return Operand{.base = static_cast<Register>(id / kWidth),
                   .first_byte = static_cast<uint8_t>(id % kWidth)};
  }
  const auto loaded = loaded_from_caller_.find(id);
  if (loaded == loaded_from_caller_.end()) return std::nullopt;
  return Operand{.in_memory = true,
                 .base = kMachine.stack_pointer,
                 .offset = loaded->second + kMachine.entry_cfa};
}

}  // namespace weft::functions
