#include "fleet-query/filter_sql.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/units.h"
#include "clickhouse/sql.h"
#include "filter-vm/bytecode.h"
#include "filter-vm/text_match.h"
#include "filter/event_filter.h"
#include "fleet/flat_values.h"
#include "schema/context.h"

namespace weft::fleet {
namespace {

using clickhouse::Quote;
using filter::Node;
using filter::Reading;
using Kind = Node::Kind;

// A server parses a query's parts by recursion, to a limited depth.
constexpr size_t kMaxNodes = 256;

// A value that is missing rejects the whole event, but only if it is evaluated. So && and || have
// three states: false, true and rejected.
struct Term {
  enum class Type : uint8_t { kTruth, kInteger, kReal, kText };

  Type type = Type::kInteger;
  std::string value;
  std::string is_there;  // Empty if it always is.
  std::string state;     // 0, 1 or 2. If it is set, it says the same as those two, in fewer words.
  std::string is_cut = "0";
  std::vector<EnumLabel> labels;
};
using Type = Term::Type;

std::string Both(const std::string& a, const std::string& b) {
  return a.empty() ? b : b.empty() ? a : fmt::format("({} AND {})", a, b);
}

std::string TruthOf(const Term& term) {
  return term.type == Type::kTruth ? term.value : fmt::format("({} != 0)", term.value);
}

std::string IntegerOf(const Term& term) {
  return term.type == Type::kTruth ? fmt::format("toInt64({})", term.value) : term.value;
}

std::string StateOf(const Term& term) {
  if (!term.state.empty()) return term.state;
  if (term.is_there.empty()) return TruthOf(term);
  return fmt::format("if({}, {}, 2)", term.is_there, TruthOf(term));
}

Term FromState(const std::string& state) {
  return {Type::kTruth, fmt::format("({} = 1)", state), fmt::format("({} != 2)", state), state};
}

bool Matches(std::string_view pattern, std::string_view text) {
  return filter::PatternMatches(reinterpret_cast<const uint8_t*>(pattern.data()), pattern.size(),
                                {reinterpret_cast<const uint8_t*>(text.data()), text.size()});
}

std::string Unescaped(std::string_view pattern) {
  std::string text;
  for (size_t i = 0; i < pattern.size(); ++i) text += pattern[pattern[i] == '\\' ? ++i : i];
  return text;
}

std::string_view ComparisonOf(uint64_t orders) {
  const bool less = (orders & filter::kLess) != 0;
  const bool greater = (orders & filter::kGreater) != 0;
  if ((orders & filter::kEqual) != 0) return less ? "<=" : greater ? ">=" : "=";
  return less && greater ? "!=" : less ? "<" : ">";
}

// The filter has been compiled for the class, so all its paths and types fit.
class Translator {
 public:
  Translator(const filter::Expression& expression, const EventClass& event, std::string_view column)
      : nodes_(expression.nodes()), event_(event), column_(column) {}

  Result<std::string> Run() {
    const Term root = Translate(nodes_.size() - 1);
    if (is_too_long_) {
      return Fail(
          "--filter is too intricate for --clickhouse: it takes over {} of SQL; simplify it",
          FormatSize(kMaxFilterSqlSize));
    }
    return root.state.empty() ? Both(root.is_there, TruthOf(root)) : root.value;
  }

 private:
  std::string Call(std::string_view function, const std::string& key) const {
    return fmt::format("visitParam{}({}, {})", function, column_, Quote(key));
  }
  Term Integer(const std::string& key) const {
    return {Type::kInteger, Call("ExtractInt", key), Call("Has", key)};
  }
  Term Text(const std::string& key) const {
    return {Type::kText, Call("ExtractString", key), Call("Has", key), "",
            Call("Has", key + kSizeSuffix)};
  }

  Term Context(const filter::Path& path) const {
    const ContextType type = filter::ResolveContext(path).value();
    const std::string key = std::string(kContextPrefix).append(ContextName(type));
    const bool is_stored =
        event_.contexts.Has(type) && type != ContextType::kVpid && type != ContextType::kVtid;
    if (type == ContextType::kProcname) return is_stored ? Text(key) : Term{Type::kText, "program"};
    if (is_stored) return Integer(key);
    const bool is_pid = type == ContextType::kVpid || type == ContextType::kPid;
    return {Type::kInteger, is_pid ? "toInt64(pid)" : "toInt64(tid)"};
  }

  // `step` is an index, or else `size`.
  Term PartOfText(const std::string& key, const filter::Path::Step& step) const {
    const Term text = Text(key);
    if (const auto* index = std::get_if<uint64_t>(&step)) {
      const uint64_t place = std::min<uint64_t>(*index, INT32_MAX) + 1;
      return {Type::kInteger,
              fmt::format("toInt64(reinterpretAsUInt8(substring({}, {}, 1)))", text.value, place),
              fmt::format("(length({}) >= {})", text.value, place)};
    }
    const std::string full_size = Call("ExtractInt", key + kSizeSuffix);
    return {Type::kInteger,
            fmt::format("if({}, {}, toInt64(length({})))", text.is_cut, full_size, text.value),
            fmt::format("({} AND (NOT {} OR {} != 0))", text.is_there, text.is_cut, full_size)};
  }

  // Walks as filter::FieldAccess does, and names keys as FlatWriter does.
  Term FieldValue(const filter::Path& path, Reading reading) const {
    const std::vector<Field>* members = &event_.fields;
    const ValueType* type = nullptr;
    std::string key;
    bool may_be_missing = false;
    bool is_nullable = false;
    for (const filter::Path::Step& step : path.steps) {
      const auto* name = std::get_if<std::string>(&step);
      if (type != nullptr && type->kind == ValueKind::kText) return PartOfText(key, step);
      if (name == nullptr) {
        key += fmt::format("[{}]", std::get<uint64_t>(step));
        may_be_missing = true;
        type = &type->members[0].type;
      } else if (type != nullptr &&
                 (type->kind == ValueKind::kArray || type->kind == ValueKind::kList)) {
        return Integer(key + kSizeSuffix);
      } else {
        if (type != nullptr) key += '.';
        AppendFlatText(key, *name);
        type = &std::ranges::find(*members, *name, &Field::name)->type;
      }
      for (is_nullable = false; IsWrapper(type->kind); type = &type->members[0].type) {
        may_be_missing = true;
        is_nullable |= type->kind == ValueKind::kPointer || type->kind == ValueKind::kOptional;
      }
      members = &type->members;
    }
    if (is_nullable && (reading == Reading::kPresence || type->kind >= ValueKind::kStruct)) {
      return Integer(key + kPresenceSuffix);
    }
    if (type->kind == ValueKind::kText) {
      if (reading != Reading::kPresence) return Text(key);
      return {Type::kInteger,
              fmt::format("toInt64({} != 'null')", Call("ExtractString", key + kNoTextSuffix)),
              fmt::format("({} OR {})", Call("Has", key), Call("Has", key + kNoTextSuffix))};
    }
    Term term = type->kind == ValueKind::kFloat
                    ? Term{Type::kReal, Call("ExtractFloat", key), Call("Has", key)}
                    : Integer(key);
    if (!may_be_missing && type->size <= 8) term.is_there.clear();
    return term;
  }

  Term Translate(uint32_t index, Reading reading = Reading::kValue) {
    Term term = is_too_long_ ? Term() : TranslateNode(nodes_[index], reading);
    is_too_long_ = is_too_long_ || term.value.size() + term.is_there.size() > kMaxFilterSqlSize;
    return is_too_long_ ? Term() : term;
  }

  Term TranslateNode(const Node& node, Reading reading) {
    switch (node.kind) {
      case Kind::kInteger:
      case Kind::kNull:
        return {Type::kInteger, fmt::format("toInt64({})", static_cast<int64_t>(node.word))};
      case Kind::kReal: {
        // Through the parser that reads the values, so that equal digits give equal numbers.
        std::string object = R"({"x":)";
        AppendFlatReal(object, std::bit_cast<double>(node.word));
        return {Type::kReal, fmt::format("visitParamExtractFloat({}, 'x')", Quote(object + "}"))};
      }
      case Kind::kString:
        return {Type::kText, Quote(Unescaped(node.pattern))};
      case Kind::kPath: {
        if (node.path.root != filter::Path::Root::kField) return Context(node.path);
        Term term = FieldValue(node.path, reading);
        filter::Operand operand;
        if (filter::FieldAccess::Plan(event_, node.path, reading, operand)) {
          term.labels = std::move(operand.labels);
        }
        return term;
      }
      case Kind::kCompare:
        return Compare(node);
      case Kind::kAnd:
      case Kind::kOr:
        return Join(node);
      default:
        return node.IsBinary() ? Bitwise(node) : Unary(node);
    }
  }

  Term Unary(const Node& node) {
    Term term = Translate(node.left);
    if (node.kind == Kind::kPlus) return term;
    if (node.kind == Kind::kNot) {
      if (!term.state.empty())
        return FromState(fmt::format("arrayElement([1, 0, 2], {} + 1)", term.state));
      return {Type::kTruth, fmt::format("(NOT {})", TruthOf(term)), term.is_there};
    }
    return {
        term.type == Type::kReal ? Type::kReal : Type::kInteger,
        fmt::format("{}({})", node.kind == Kind::kNegate ? "negate" : "bitNot", IntegerOf(term)),
        term.is_there};
  }

  Term Bitwise(const Node& node) {
    const Term left = Translate(node.left);
    const Term right = Translate(node.right);
    const std::string is_there = Both(left.is_there, right.is_there);
    if (node.kind != Kind::kShiftLeft && node.kind != Kind::kShiftRight) {
      const char* name = node.kind == Kind::kBitAnd  ? "And"
                         : node.kind == Kind::kBitOr ? "Or"
                                                     : "Xor";
      return {Type::kInteger, fmt::format("bit{}({}, {})", name, IntegerOf(left), IntegerOf(right)),
              is_there};
    }
    return {Type::kInteger,
            fmt::format("toInt64(bitShift{}(toUInt64({}), toUInt64(bitAnd({}, 63))))",
                        node.kind == Kind::kShiftLeft ? "Left" : "Right", IntegerOf(left),
                        IntegerOf(right)),
            Both(is_there, fmt::format("(toUInt64({}) < 64)", IntegerOf(right)))};
  }

  Term Join(const Node& node) {
    const Term left = Translate(node.left);
    const Term right = Translate(node.right);
    const bool is_and = node.kind == Kind::kAnd;
    if (right.is_there.empty() && left.state.empty()) {
      return {Type::kTruth,
              fmt::format("({} {} {})", TruthOf(left), is_and ? "AND" : "OR", TruthOf(right)),
              left.is_there};
    }
    const std::string next = StateOf(right);
    return FromState(fmt::format("arrayElement([{}, {}, 2], {} + 1)", is_and ? "0" : next,
                                 is_and ? next : "1", StateOf(left)));
  }

  Term Compare(const Node& node) {
    // The second is the more like a pattern.
    const bool swaps = nodes_[node.left].kind == Kind::kString && !nodes_[node.right].has_wildcard;
    const uint32_t first_index = swaps ? node.right : node.left;
    const uint32_t second_index = swaps ? node.left : node.right;
    const Term first = Translate(first_index, filter::ReadingBeside(nodes_[second_index]));
    const Term second = Translate(second_index, filter::ReadingBeside(nodes_[first_index]));
    const std::string is_there = Both(first.is_there, second.is_there);
    if (second.type == Type::kText) {
      const std::string same = SameText(first, second, nodes_[second_index]);
      return {Type::kTruth, node.word == filter::kEqual ? same : fmt::format("(NOT {})", same),
              is_there};
    }
    const bool is_real = first.type == Type::kReal || second.type == Type::kReal;
    const auto side = [&](const Term& term) {
      return is_real ? fmt::format("toFloat64({})", term.value) : IntegerOf(term);
    };
    return {Type::kTruth,
            fmt::format("({} {} {})", side(first), ComparisonOf(node.word), side(second)),
            is_there};
  }

  static std::string SameText(const Term& first, const Term& second, const Node& second_node) {
    if (second_node.kind != Kind::kString) {
      return fmt::format("({} = {} AND NOT {} AND NOT {})", first.value, second.value, first.is_cut,
                         second.is_cut);
    }
    const std::string& pattern = second_node.pattern;
    if (first.type == Type::kText) {
      const std::string matches = clickhouse::Matches(first.value, pattern);
      return clickhouse::EndsInWildcard(pattern) ? matches : Both(matches, "NOT " + first.is_cut);
    }
    std::set<int64_t> values;
    for (const EnumLabel& label : first.labels) {
      if (label.span == 0 && Matches(pattern, label.name)) values.insert(label.value);
    }
    return clickhouse::In(first.value, values);
  }

  const std::vector<Node>& nodes_;
  const EventClass& event_;
  std::string_view column_;
  bool is_too_long_ = false;
};

}  // namespace

Result<> CheckFilter(const filter::Expression& expression) {
  if (expression.nodes().size() > kMaxNodes) {
    return Fail("with --clickhouse, --filter can have {} operands and operators, and this has {}",
                kMaxNodes, expression.nodes().size());
  }
  if (filter::ContextsIn(expression).Has(ContextType::kCpuId)) {
    return Fail(
        "--filter cannot test $ctx.cpu_id with --clickhouse, since a call's row has no CPU; "
        "read the chunk itself");
  }
  return {};
}

Result<std::string> FilterSql(const filter::Expression& expression, const EventClass& event,
                              std::string_view column) {
  if (!filter::EventFilter::Bind(expression, event).CanMatch()) return std::string();
  return Translator(expression, event, column).Run();
}

}  // namespace weft::fleet
