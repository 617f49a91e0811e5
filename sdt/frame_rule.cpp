#include "sdt/frame_rule.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <span>

namespace weft::sdt {

struct FrameRule::Machine {
  uint16_t id;
  uint8_t word_size;
  uint64_t sp;  // DWARF's numbers.
  uint64_t fp;
  uint64_t ip;
  bool has_link_register;
  uint64_t address_mask;  // AArch64 signs return addresses in their upper bits.
};

// Runs the few DWARF operations that call frame information is made of.
class FrameRule::Evaluator {
 public:
  using Word = std::optional<uint64_t>;

  Evaluator(const Machine& machine, const FrameRegisters& frame, const StackCopy& stack)
      : machine_(machine), frame_(frame), stack_(stack) {}

  Word FindCfa(std::span<const Operation> expression) {
    const bool is_usual = expression.size() == 1 && expression[0].atom == DW_OP_bregx;
    return cfa_ = is_usual ? Register(expression[0].number, expression[0].offset) : Run(expression);
  }

  Word Recover(const Recovery& recovery, Word unchanged) const {
    switch (recovery.kind) {
      case Recovery::Kind::kAtOffset:
        return Load(*cfa_ + recovery.offset);
      case Recovery::Kind::kUnchanged:
        return unchanged;
      case Recovery::Kind::kAtExpression:
        return Load(Run(recovery.expression));
      case Recovery::Kind::kExpression:
        return Run(recovery.expression);
      default:
        return std::nullopt;
    }
  }

 private:
  Word Register(uint64_t number, uint64_t offset) const {
    if (number == machine_.sp) return frame_.sp + offset;
    if (number == machine_.fp && frame_.fp) return *frame_.fp + offset;
    if (number == machine_.ip) return frame_.ip + offset;
    return std::nullopt;
  }

  Word Load(Word address) const {
    const uint64_t offset = address.value_or(0) - stack_.address;
    if (!address || offset > stack_.bytes.size() ||
        stack_.bytes.size() - offset < machine_.word_size) {
      return std::nullopt;
    }
    const uint8_t* bytes = &stack_.bytes[offset];
    return machine_.word_size == 8 ? LoadUnchecked<uint64_t>(bytes)
                                   : LoadUnchecked<uint32_t>(bytes);
  }

  // The value that an operation pushes, if it takes none.
  Word Operand(const Operation& operation) const {
    const uint8_t atom = operation.atom;
    if (atom == DW_OP_call_frame_cfa) return cfa_;
    if (atom == DW_OP_bregx) return Register(operation.number, operation.offset);
    if (atom == DW_OP_regx) return Register(operation.number, 0);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
      return Register(atom - DW_OP_breg0, operation.number);
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) return atom - DW_OP_lit0;
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts) return operation.number;
    return std::nullopt;
  }

  static Word Combine(uint8_t atom, uint64_t left, uint64_t right) {
    if (atom == DW_OP_plus) return left + right;
    if (atom == DW_OP_minus) return left - right;
    if (atom == DW_OP_and) return left & right;
    if (atom == DW_OP_shl && right < 64) return left << right;
    if (atom == DW_OP_ge) return static_cast<int64_t>(left) >= static_cast<int64_t>(right) ? 1 : 0;
    return std::nullopt;
  }

  Word Run(std::span<const Operation> expression) const {
    uint64_t words[8];
    size_t depth = 0;
    for (const Operation& operation : expression) {
      Word word = Operand(operation);
      if (!word && depth >= 1) {
        const uint64_t top = words[--depth];
        if (operation.atom == DW_OP_deref) {
          word = Load(top);
        } else if (operation.atom == DW_OP_plus_uconst) {
          word = top + operation.number;
        } else if (depth >= 1) {
          word = Combine(operation.atom, words[--depth], top);
        }
      }
      if (!word || depth == std::size(words)) return std::nullopt;
      words[depth++] = *word;
    }
    return depth > 0 ? Word(words[depth - 1]) : std::nullopt;
  }

  const Machine& machine_;
  const FrameRegisters& frame_;
  const StackCopy& stack_;
  Word cfa_;
};

std::optional<FrameRule> FrameRule::Find(Dwarf_CFI* cfi, uint64_t address, uint16_t machine) {
  static constexpr Machine kMachines[] = {{EM_X86_64, 8, 7, 6, 16, false, UINT64_MAX},
                                          {EM_386, 4, 4, 5, 8, false, UINT32_MAX},
                                          {EM_AARCH64, 8, 31, 29, 32, true, UINT64_MAX >> 16}};
  FrameRule rule;
  rule.machine_ = std::ranges::find(kMachines, machine, &Machine::id);
  Dwarf_Frame* frame = nullptr;
  if (rule.machine_ == std::end(kMachines) || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
    return std::nullopt;
  const std::unique_ptr<void, void (*)(void*)> owner(frame, std::free);

  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  const auto copy = [&] {
    std::vector<Operation> expression;
    for (const Dwarf_Op& one : std::span(operations, count))
      expression.push_back({one.atom, one.number, one.number2});
    return expression;
  };
  const auto recovery_of = [&](int number) -> Recovery {
    using Kind = Recovery::Kind;
    Dwarf_Op storage[3];
    if (dwarf_frame_register(frame, number, storage, &operations, &count) != 0) return {};
    if (count == 0) return {operations == nullptr ? Kind::kUnchanged : Kind::kUnknown};
    std::vector<Operation> expression = copy();
    if (count == 2 && expression[0].atom == DW_OP_call_frame_cfa &&
        expression[1].atom == DW_OP_plus_uconst) {
      return {Kind::kAtOffset, expression[1].number};
    }
    const uint8_t last = expression.back().atom;
    if (last == DW_OP_stack_value) expression.pop_back();
    const bool is_value = last == DW_OP_stack_value || last == DW_OP_regx;
    return {is_value ? Kind::kExpression : Kind::kAtExpression, 0, std::move(expression)};
  };

  const int return_register = dwarf_frame_info(frame, nullptr, nullptr, &rule.is_signal_frame_);
  if (return_register < 0 || dwarf_frame_cfa(frame, &operations, &count) != 0) return std::nullopt;
  rule.cfa_ = copy();
  rule.ip_ = recovery_of(return_register);
  rule.fp_ = recovery_of(static_cast<int>(rule.machine_->fp));
  if (rule.is_signal_frame_) rule.sp_ = recovery_of(static_cast<int>(rule.machine_->sp));
  rule.has_no_caller_ = rule.ip_.kind == Recovery::Kind::kUnknown;
  return rule;
}

std::optional<FrameRegisters> FrameRule::Caller(const FrameRegisters& frame,
                                                const StackCopy& stack) const {
  Evaluator evaluator(*machine_, frame, stack);
  const std::optional<uint64_t> cfa = evaluator.FindCfa(cfa_);
  if (!cfa) return std::nullopt;
  const std::optional<uint64_t> ip =
      evaluator.Recover(ip_, machine_->has_link_register ? frame.link : std::nullopt);
  if (!ip) return std::nullopt;
  return FrameRegisters{*ip & machine_->address_mask, evaluator.Recover(sp_, cfa).value_or(*cfa),
                        evaluator.Recover(fp_, frame.fp)};
}

}  // namespace weft::sdt
