#include "filter/compiler.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "base/result.h"
#include "filter-vm/bytecode.h"
#include "filter-vm/text_match.h"
#include "filter-vm/verifier.h"

namespace weft::filter {
namespace {

using Kind = Node::Kind;

static_assert(kMaxOpenJumps >= 2 * (kMaxNesting + 1), "each level can be inside a || and a &&");

template <typename T>
void AppendBytes(std::vector<uint8_t>& out, const T& value) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(&value);
  out.insert(out.end(), bytes, bytes + sizeof value);
}

bool Matches(std::string_view pattern, std::string_view text) {
  return PatternMatches(reinterpret_cast<const uint8_t*>(pattern.data()), pattern.size(),
                        {reinterpret_cast<const uint8_t*>(text.data()), text.size()});
}

std::string Unescaped(std::string_view pattern) {
  std::string text;
  for (size_t i = 0; i < pattern.size(); ++i) text += pattern[pattern[i] == '\\' ? ++i : i];
  return text;
}

Opcode BitwiseOpcode(Kind kind) {
  switch (kind) {
    case Kind::kShiftLeft:
      return Opcode::kShiftLeft;
    case Kind::kShiftRight:
      return Opcode::kShiftRight;
    case Kind::kBitAnd:
      return Opcode::kBitAnd;
    case Kind::kBitXor:
      return Opcode::kBitXor;
    default:
      return Opcode::kBitOr;
  }
}

class Compiler {
 public:
  Compiler(const Expression& expression, OperandResolver& resolver)
      : nodes_(expression.nodes()), resolver_(resolver), operands_(nodes_.size()) {}

  tl::expected<Program, Diagnostic> Run() {
    WEFT_TRY(ResolvePaths());
    WEFT_TRY_VALUE(type, EmitValue(nodes_.size() - 1));
    if (type == Type::kReal) Emit(Opcode::kRealIsNotZero);
    Emit(Opcode::kReturn);

    AppendBytes(program_.bytecode,
                Header{kMagic, kVersion, operand_count_, static_cast<uint32_t>(code_.size()),
                       static_cast<uint32_t>(data_.size())});
    for (const Instruction& instruction : code_) AppendBytes(program_.bytecode, instruction);
    program_.bytecode.insert(program_.bytecode.end(), data_.begin(), data_.end());
    if (program_.bytecode.size() > kMaxProgramSize) {
      return Wrong(nodes_.back(), "the filter compiles to more than 1 MiB");
    }
    return std::move(program_);
  }

 private:
  // Of the word on top of the stack. A truth is an integer that is known to be 0 or 1.
  enum class Type : uint8_t { kTruth, kInteger, kReal };
  using Emitted = tl::expected<Type, Diagnostic>;

  static tl::unexpected<Diagnostic> Wrong(const Node& node, std::string message) {
    return tl::unexpected(Diagnostic{std::move(message), node.where});
  }

  tl::expected<void, Diagnostic> ResolvePaths() {
    std::vector<Reading> readings(nodes_.size(), Reading::kValue);
    for (const Node& node : nodes_) {
      if (node.kind != Kind::kCompare) continue;
      readings[node.left] = ReadingBeside(nodes_[node.right]);
      readings[node.right] = ReadingBeside(nodes_[node.left]);
    }
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i].kind != Kind::kPath) continue;
      const auto [known, is_new] = resolved_.try_emplace({nodes_[i].path.Spelling(), readings[i]});
      operands_[i] = &known->second;
      if (!is_new) continue;
      auto operand = resolver_.Resolve(nodes_[i].path, readings[i]);
      if (!operand) return Wrong(nodes_[i], operand.error().reason);
      operand_count_ = std::max<uint16_t>(operand_count_, operand->number + 1);
      known->second = std::move(*operand);
    }
    return {};
  }

  void Emit(Opcode opcode, uint16_t a = 0, size_t b = 0) {
    code_.push_back({opcode, 0, a, static_cast<uint32_t>(b)});
  }

  void EmitConstant(uint64_t word) {
    Emit(Opcode::kConstant, 0, data_.size());
    AppendBytes(data_, word);
  }

  void EmitTruth(Type type) {
    if (type == Type::kInteger) Emit(Opcode::kIsNotZero);
    if (type == Type::kReal) Emit(Opcode::kRealIsNotZero);
  }

  bool IsText(uint32_t index) const {
    return nodes_[index].kind == Kind::kString ||
           (operands_[index] != nullptr && operands_[index]->type == OperandType::kText);
  }

  bool ComparesText(const Node& node) const {
    return node.kind == Kind::kCompare && TestsEquality(node) &&
           (IsText(node.left) || IsText(node.right));
  }

  // Follows left operands in a loop, since the limit on nesting does not bound `a || b || ...`.
  Emitted EmitValue(uint32_t index) {
    std::vector<uint32_t> chain;
    for (; nodes_[index].IsBinary() && !ComparesText(nodes_[index]); index = nodes_[index].left) {
      chain.push_back(index);
    }
    Emitted type = EmitTerm(index);
    for (; type && !chain.empty(); chain.pop_back()) {
      type = EmitRightSide(nodes_[chain.back()], *type);
    }
    return type;
  }

  Emitted EmitTerm(uint32_t index) {
    const Node& node = nodes_[index];
    if (node.kind == Kind::kCompare) {
      WEFT_TRY(EmitTextEquality(node));
      if (node.word != kEqual) Emit(Opcode::kIsZero);
      return Type::kTruth;
    }
    if (node.kind == Kind::kPath) return EmitLoad(node, *operands_[index]);
    if (node.kind > Kind::kPath) return EmitUnary(node);
    EmitConstant(node.word);
    return node.kind == Kind::kReal ? Type::kReal : Type::kInteger;
  }

  Emitted EmitLoad(const Node& node, const Operand& operand) {
    if (operand.type == OperandType::kText) {
      return Wrong(node, fmt::format("'{}' is text, which only == and != can compare",
                                     node.path.Spelling()));
    }
    Emit(Opcode::kLoad, operand.number);
    if (operand.type == OperandType::kFloat) Emit(Opcode::kWidenFloat);
    return operand.type == OperandType::kInteger ? Type::kInteger : Type::kReal;
  }

  tl::unexpected<Diagnostic> NotAnInteger(uint32_t index) const {
    return Wrong(nodes_[index], "a bitwise operator needs integers, and this is floating-point");
  }

  Emitted EmitUnary(const Node& node) {
    WEFT_TRY_VALUE(type, EmitValue(node.left));
    if (node.kind == Kind::kPlus) return type;
    if (node.kind == Kind::kNot) {
      if (type == Type::kReal) EmitTruth(type);
      Emit(Opcode::kIsZero);
      return Type::kTruth;
    }
    if (type != Type::kReal) {
      Emit(node.kind == Kind::kNegate ? Opcode::kNegate : Opcode::kComplement);
      return Type::kInteger;
    }
    if (node.kind == Kind::kComplement) return NotAnInteger(node.left);
    Emit(Opcode::kNegateReal);
    return Type::kReal;
  }

  // The left operand is on the stack.
  Emitted EmitRightSide(const Node& node, Type left) {
    if (node.kind == Kind::kAnd || node.kind == Kind::kOr) {
      EmitTruth(left);
      const size_t jump = code_.size();
      Emit(node.kind == Kind::kAnd ? Opcode::kAnd : Opcode::kOr);
      WEFT_TRY_VALUE(last, EmitValue(node.right));
      EmitTruth(last);
      code_[jump].b = code_.size();
      return Type::kTruth;
    }
    WEFT_TRY_VALUE(right, EmitValue(node.right));
    const bool real = left == Type::kReal || right == Type::kReal;
    if (node.kind != Kind::kCompare) {
      if (real) return NotAnInteger(left == Type::kReal ? node.left : node.right);
      Emit(BitwiseOpcode(node.kind));
      return Type::kInteger;
    }
    if (real && left != Type::kReal) Emit(Opcode::kLeftToReal);
    if (real && right != Type::kReal) Emit(Opcode::kToReal);
    Emit(real ? Opcode::kCompareReal : Opcode::kCompare, node.word);
    return Type::kTruth;
  }

  tl::expected<void, Diagnostic> EmitTextEquality(const Node& node) {
    // The second is the more like a pattern.
    uint32_t first = node.left;
    uint32_t second = node.right;
    if (nodes_[first].kind == Kind::kString && !nodes_[second].has_wildcard) {
      std::swap(first, second);
    }
    const std::string& pattern = nodes_[second].pattern;
    if (nodes_[second].kind != Kind::kString) {
      if (!IsText(first) || !IsText(second)) {
        const Node& text = nodes_[IsText(first) ? first : second];
        return Wrong(
            node, fmt::format("'{}' is text, and is compared with a number", text.path.Spelling()));
      }
      Emit(Opcode::kSameText, operands_[first]->number, operands_[second]->number);
    } else if (nodes_[first].kind == Kind::kString) {
      EmitConstant(Matches(pattern, Unescaped(nodes_[first].pattern)));
    } else if (IsText(first)) {
      Emit(Opcode::kMatch, operands_[first]->number, data_.size());
      AppendBytes(data_, static_cast<uint32_t>(pattern.size()));
      data_.insert(data_.end(), pattern.begin(), pattern.end());
    } else if (operands_[first]->labels.empty()) {
      return Wrong(node, fmt::format("'{}' is a number, and is compared with a string",
                                     nodes_[first].path.Spelling()));
    } else {
      EmitLabelTest(nodes_[first].path, *operands_[first], nodes_[second]);
    }
    return {};
  }

  // Labels are matched now, so that an event costs only a search among integers.
  void EmitLabelTest(const Path& path, const Operand& operand, const Node& string) {
    std::set<uint64_t> values;
    for (const EnumLabel& label : operand.labels) {
      if (label.span == 0 && Matches(string.pattern, label.name)) values.insert(label.value);
    }
    if (values.empty()) {
      program_.doubts.push_back(
          {fmt::format("no value of '{}' is written like this", path.Spelling()), string.where});
    }
    Emit(Opcode::kLoad, operand.number);
    Emit(Opcode::kInSet, 0, data_.size());
    AppendBytes(data_, static_cast<uint32_t>(values.size()));
    for (const uint64_t value : values) AppendBytes(data_, value);
  }

  const std::vector<Node>& nodes_;
  OperandResolver& resolver_;
  // A long filter mostly names a few values again and again.
  std::map<std::pair<std::string, Reading>, Operand> resolved_;
  std::vector<const Operand*> operands_;  // By node.
  uint16_t operand_count_ = 0;
  std::vector<Instruction> code_;
  std::vector<uint8_t> data_;
  Program program_;
};

}  // namespace

std::vector<EnumLabel> CharacterLabels(bool is_signed) {
  std::vector<EnumLabel> labels;
  labels.reserve(256);
  for (int c = is_signed ? -128 : 0; labels.size() < 256; ++c) {
    labels.push_back({std::string(1, static_cast<char>(c)), static_cast<uint64_t>(c)});
  }
  return labels;
}

tl::expected<Program, Diagnostic> Compile(const Expression& expression, OperandResolver& resolver) {
  return Compiler(expression, resolver).Run();
}

}  // namespace weft::filter
