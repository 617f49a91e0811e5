#include "probes/filter_gates.h"

#include <algorithm>

#include "filter-vm/real_bits.h"

namespace weft::probes {
namespace {

using abi::Access;
using abi::AccessKind;
using abi::Gate;

using filter::kEqual;
using filter::kGreater;
using filter::kLess;
using filter::kRealSign;
using filter::Node;
using filter::Reading;
using Kind = Node::Kind;

constexpr size_t kMaxNodes = 1000;

// Where to go on. `yes` never rejects more than `no` does.
struct Ways {
  uint8_t yes;
  uint8_t no;
  Ways Swapped() const { return {no, yes}; }
};

// A value that a gate can load.
struct Subject {
  Gate gate{.mask = UINT64_MAX};
  uint32_t first_bit = 0;
  uint32_t width = 64;
  bool is_signed = true;
  std::optional<Gate> guard;  // Without this, it is not there.
  filter::Operand operand;
};

class GateBuilder {
 public:
  GateBuilder(const filter::Expression& expression, ProbeOperands& operands,
              std::vector<Gate>& gates)
      : nodes_(expression.nodes()), operands_(operands), gates_(gates) {}

  // The way that leads to `yes` if the node may be `wanted`.
  uint8_t Build(const Node& node, bool wanted, Ways ways) {
    if (node.kind == Kind::kNot) return Build(nodes_[node.left], !wanted, ways);
    if (node.kind == Kind::kAnd || node.kind == Kind::kOr) {
      const uint8_t right = Build(nodes_[node.right], wanted, ways);
      const bool needs_both = (node.kind == Kind::kAnd) == wanted;
      return Build(nodes_[node.left], wanted,
                   needs_both ? Ways{right, ways.no} : Ways{ways.yes, right});
    }
    const uint16_t flip = wanted ? 0 : kLess | kEqual | kGreater | filter::kUnordered;
    if (node.kind != Kind::kCompare)
      return Compare(node, (kLess | kGreater | filter::kUnordered) ^ flip, {}, ways);
    const uint16_t orders = node.word ^ flip;
    const Node& left = nodes_[node.left];
    const Node& right = nodes_[node.right];
    if (const std::optional<Node> constant = Constant(right))
      return Compare(left, orders, *constant, ways);
    const uint16_t mirrored = (orders & ~(kLess | kGreater)) |
                              ((orders & kLess) != 0 ? kGreater : 0) |
                              ((orders & kGreater) != 0 ? kLess : 0);
    const std::optional<Node> constant = Constant(left);
    return constant ? Compare(right, mirrored, *constant, ways) : Assume(ways.yes);
  }

  bool is_too_large() const { return is_too_large_; }
  // Whether `yes` is reached only if the filter is true.
  bool is_exact() const { return is_exact_; }

 private:
  uint8_t Assume(uint8_t way) {
    is_exact_ = false;
    return way;
  }

  std::optional<Node> Constant(const Node& node) const {
    if (node.kind < Kind::kPath) return node;
    std::optional<Node> inner =
        node.kind == Kind::kNegate ? Constant(nodes_[node.left]) : std::nullopt;
    if (inner) inner->word = inner->kind == Kind::kReal ? inner->word ^ kRealSign : -inner->word;
    return inner;
  }

  static bool IsWord(uint64_t offset) { return offset % 8 == 0 && offset / 8 <= UINT8_MAX; }

  std::optional<Subject> SubjectAt(const filter::Path& path, Reading reading) {
    auto operand = operands_.Resolve(path, reading);
    if (!operand) return std::nullopt;
    Subject subject{.operand = std::move(*operand)};
    Gate& gate = subject.gate;
    const Access* access = &operands_.accesses()[subject.operand.number];
    if (access->kind == AccessKind::kContext &&
        access->argument == static_cast<uint64_t>(abi::Context::kTid)) {
      gate.source = abi::kThreadIdSource;
      return subject;
    }

    uint64_t displacement = 0;
    gate.source = access->offset & ~7U;
    uint32_t byte = access->offset % 8;
    if (access->options == abi::kIsVouched && IsWord(access->offset + access->first)) {
      gate.source = abi::kPointedSource | (access->offset + access->first);
      byte = 0;
      if (access->kind == AccessKind::kString && access->argument == UINT64_MAX &&
          subject.operand.type == filter::OperandType::kText) {
        return subject;
      }
      if (access->kind == AccessKind::kElement && access->size == 16 &&
          access->argument <= UINT16_MAX) {
        const uint64_t least = access->argument + 1;
        subject.guard = {.source = static_cast<uint16_t>(access->offset + access->second),
                         .mask = UINT64_MAX,
                         .low = least,
                         .span = INT64_MAX - least};
        displacement = access->argument * access->stride;
      } else if (access->kind != AccessKind::kFollow) {
        return std::nullopt;
      }
      displacement += (++access)->offset;
      gate.displacement = displacement;
    }
    if ((access->kind != AccessKind::kInteger && access->kind != AccessKind::kBits) ||
        displacement > UINT16_MAX || access->offset / 8 > UINT8_MAX) {
      return std::nullopt;
    }
    subject.first_bit = 8 * byte + access->first;
    subject.width = access->kind == AccessKind::kBits ? access->argument : 8 * access->size;
    subject.is_signed = (access->options & abi::kIsSigned) != 0;
    if (subject.width == 0 || subject.first_bit + subject.width > 64) return std::nullopt;
    gate.mask = UINT64_MAX >> (64 - subject.width) << subject.first_bit;
    return subject;
  }

  // A path, or one with a mask.
  std::optional<Subject> SubjectOf(const Node& node, Reading reading) {
    if (node.kind == Kind::kPath) return SubjectAt(node.path, reading);
    if (node.kind != Kind::kBitAnd) return std::nullopt;
    const bool mask_is_last = Constant(nodes_[node.right]).has_value();
    const std::optional<Node> mask = Constant(nodes_[mask_is_last ? node.right : node.left]);
    std::optional<Subject> subject =
        mask ? SubjectOf(nodes_[mask_is_last ? node.left : node.right], Reading::kValue)
             : std::nullopt;
    if (!subject) return subject;
    const uint64_t field = UINT64_MAX >> (64 - subject->width);
    subject->gate.mask &= mask->word << subject->first_bit;
    if (subject->is_signed && subject->width < 64) {
      // The copies of its sign must all stay, or all go.
      const uint64_t signs = ~(field >> 1);
      if ((mask->word & ~field) == 0) subject->is_signed = false;
      if (subject->is_signed && (mask->word & signs) != signs) return std::nullopt;
    }
    return subject;
  }

  uint8_t Add(Gate gate, Ways ways) {
    is_too_large_ |= gates_.size() == abi::kMaxGates;
    if (is_too_large_) return abi::kGateUnsure;
    gate.if_within = ways.yes;
    gate.otherwise = ways.no;
    gates_.push_back(gate);
    return abi::kFirstGate + gates_.size() - 1;
  }
  uint8_t AddRange(Subject& subject, uint64_t low, uint64_t high, Ways ways) {
    subject.gate.low = low;
    subject.gate.span = high - low;
    const uint8_t test = Add(subject.gate, ways);
    return subject.guard ? Add(*subject.guard, {test, abi::kGateUnsure}) : test;
  }

  uint8_t Compare(const Node& node, uint16_t orders, const Node& constant, Ways ways) {
    std::optional<Subject> subject = SubjectOf(node, filter::ReadingBeside(constant));
    if (!subject) return Assume(ways.yes);
    const filter::OperandType type = subject->operand.type;
    if (type == filter::OperandType::kText)
      return (orders & kLess) == 0 ? CompareStart(*subject, constant.pattern, ways)
                                   : Assume(ways.yes);
    if (type == filter::OperandType::kDouble) {
      const bool is_real = constant.kind == Kind::kReal;
      return CompareReal(*subject, orders,
                         is_real ? constant.word : filter::IntegerToRealBits(constant.word), ways);
    }
    if (type != filter::OperandType::kInteger || constant.kind == Kind::kReal)
      return Assume(ways.yes);
    uint64_t word = constant.word;
    if (constant.kind == Kind::kString) {
      const std::vector<EnumLabel>& labels = subject->operand.labels;
      if (constant.pattern.find_first_of("*\\") != std::string::npos ||
          std::ranges::count(labels, constant.pattern, &EnumLabel::name) != 1) {
        return Assume(ways.yes);
      }
      word = std::ranges::find(labels, constant.pattern, &EnumLabel::name)->value;
    }
    // A set of orders that has equality is a range, and any other is the rest of one.
    if ((orders & kEqual) == 0) {
      orders = ~orders;
      ways = ways.Swapped();
    }
    const auto number = static_cast<int64_t>(word);
    return AddNumbers(*subject, (orders & kLess) != 0 ? INT64_MIN : number,
                      (orders & kGreater) != 0 ? INT64_MAX : number, ways);
  }

  // A narrow value is tested as its bits lie in their word, where the negative numbers come last.
  uint8_t AddNumbers(Subject& subject, int64_t low, int64_t high, Ways ways) {
    if (subject.width == 64) return AddRange(subject, low, high, ways);
    const auto field = static_cast<int64_t>(UINT64_MAX >> (64 - subject.width));
    const int64_t least = subject.is_signed ? ~(field >> 1) : 0;
    low = std::max(low, least);
    high = std::min(high, least + field);
    if (low > high) return AddRange(subject, 0, UINT64_MAX, ways.Swapped());
    if (low == least && high == least + field) return AddRange(subject, 0, UINT64_MAX, ways);
    const auto bits = [&](int64_t number) {
      return static_cast<uint64_t>(number & field) << subject.first_bit;
    };
    return low < 0 && high >= 0 ? AddRange(subject, bits(high + 1), bits(low - 1), ways.Swapped())
                                : AddRange(subject, bits(low), bits(high), ways);
  }

  // The doubles of one sign rise in magnitude with their bits.
  uint8_t CompareReal(Subject& subject, uint16_t orders, uint64_t bits, Ways ways) {
    const bool is_zero = (bits & ~kRealSign) == 0;
    const bool has_rest = (orders & filter::kUnordered) != 0;
    if (has_rest) orders = ~orders;
    orders &= kLess | kEqual | kGreater;
    if (is_zero) bits = (orders & kLess) != 0 ? kRealSign : 0;
    const uint16_t inwards = (bits & kRealSign) != 0 ? kGreater : kLess;
    if (has_rest) ways = ways.Swapped();
    const uint64_t infinity = (bits & kRealSign) | filter::kRealInfinity;
    if ((bits & ~kRealSign) >= filter::kRealInfinity ||
        (is_zero && orders != kLess && orders != kGreater))
      return Assume(has_rest ? ways.no : ways.yes);
    if ((orders & inwards) == 0) {
      return AddRange(subject, (orders & kEqual) != 0 ? bits : bits + 1,
                      orders == kEqual ? bits : infinity, ways);
    }
    is_exact_ = false;
    if (has_rest) return ways.no;
    // Whatever lies outwards is certainly not inwards.
    return AddRange(subject, (orders & kEqual) != 0 ? bits + 1 : bits, infinity, ways.Swapped());
  }

  // Text that matches starts as its pattern does.
  uint8_t CompareStart(Subject& subject, const std::string& pattern, Ways ways) {
    const size_t size = std::min({pattern.find_first_of("*\\"), pattern.size() + 1, size_t{8}});
    // It says all if the NUL is within it, or if the only wildcard comes right after it and last.
    const bool is_whole = size > pattern.size() || pattern.substr(size) == "*";
    if (!is_whole || pattern.find('\0') != std::string::npos) is_exact_ = false;
    if (size == 0) return Assume(ways.yes);
    uint64_t start = 0;
    std::memcpy(&start, pattern.c_str(), size);
    subject.gate.mask = UINT64_MAX >> (64 - 8 * size);
    return AddRange(subject, start, start, ways);
  }

  const std::vector<Node>& nodes_;
  ProbeOperands& operands_;
  std::vector<Gate>& gates_;
  bool is_too_large_ = false;
  bool is_exact_ = true;
};

}  // namespace

void GateChain::Add(const filter::Expression& expression, ProbeOperands& operands,
                    bool may_accept) {
  if (expression.nodes().size() > kMaxNodes) way_in_ = abi::kGateUnsure;
  if (way_in_ == abi::kGateUnsure) return;
  const size_t before = gates_.size();
  GateBuilder builder(expression, operands, gates_);
  const uint8_t way = builder.Build(expression.nodes().back(), true,
                                    {may_accept ? abi::kGateAccepts : abi::kGateUnsure, way_in_});
  if (may_accept && !builder.is_exact()) {
    gates_.resize(before);
    return Add(expression, operands, false);
  }
  way_in_ = builder.is_too_large() ? abi::kGateUnsure : way;
}

std::vector<Gate> GateChain::Finish() const {
  const auto place = [this](uint8_t way) -> uint8_t {
    return way < abi::kFirstGate ? way : abi::kFirstGate * (1 + way_in_ - way);
  };
  std::vector<Gate> gates;
  for (uint8_t way = way_in_; way >= abi::kFirstGate; --way) {
    Gate& gate = gates.emplace_back(gates_[way - abi::kFirstGate]);
    gate.if_within = place(gate.if_within);
    gate.otherwise = place(gate.otherwise);
  }
  return gates;
}

}  // namespace weft::probes
