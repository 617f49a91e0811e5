#include "filter/expression.h"

#include <algorithm>
#include <array>
#include <optional>

#include <fmt/core.h>

#include "base/result.h"
#include "filter-vm/real_bits.h"
#include "filter/lexer.h"

namespace weft::filter {
namespace {

using Kind = Node::Kind;

struct BinaryOperator {
  std::string_view spelling;
  int strength;
  Kind kind;
  uint16_t orders = 0;
};

// LTTng's precedence: unlike in C, the bitwise operators bind tighter than comparisons.
constexpr std::array<BinaryOperator, 13> kBinaryOperators = {{
    {"||", 1, Kind::kOr},
    {"&&", 2, Kind::kAnd},
    {"==", 3, Kind::kCompare, kEqual},
    {"!=", 3, Kind::kCompare, kLess | kGreater | kUnordered},
    {"<", 4, Kind::kCompare, kLess},
    {"<=", 4, Kind::kCompare, kLess | kEqual},
    {">", 4, Kind::kCompare, kGreater},
    {">=", 4, Kind::kCompare, kGreater | kEqual},
    {"|", 5, Kind::kBitOr},
    {"^", 6, Kind::kBitXor},
    {"&", 7, Kind::kBitAnd},
    {"<<", 8, Kind::kShiftLeft},
    {">>", 8, Kind::kShiftRight},
}};

std::optional<Kind> UnaryKind(std::string_view spelling) {
  if (spelling == "+") return Kind::kPlus;
  if (spelling == "-") return Kind::kNegate;
  if (spelling == "!") return Kind::kNot;
  if (spelling == "~") return Kind::kComplement;
  return std::nullopt;
}

tl::unexpected<Diagnostic> Wrong(Extent where, std::string message) {
  return tl::unexpected(Diagnostic{std::move(message), where});
}

class Parser {
 public:
  using Check = tl::expected<void, Diagnostic>;

  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  tl::expected<std::vector<Node>, Diagnostic> Run() {
    if (Next().kind == Token::Kind::kEnd) return Wrong(Next().where, "the filter is empty");
    WEFT_TRY(ParseBinary(1));
    if (Next().kind != Token::Kind::kEnd) return NotAnOperator("an operator");
    WEFT_TRY(RequireNumber(nodes_.back()));
    return std::move(nodes_);
  }

 private:
  const Token& Next() const { return tokens_[at_]; }
  uint32_t Last() const { return nodes_.size() - 1; }

  bool Take(std::string_view symbol) {
    if (Next().spelling != symbol) return false;
    ++at_;
    return true;
  }

  tl::unexpected<Diagnostic> Expected(std::string_view what) const {
    if (Next().kind == Token::Kind::kEnd) {
      return Wrong(Next().where, fmt::format("expected {}, but the filter ends here", what));
    }
    return Wrong(Next().where, fmt::format("expected {}", what));
  }

  // Explains what follows a whole operand, and cannot.
  tl::unexpected<Diagnostic> NotAnOperator(std::string_view wanted) const {
    const std::string_view found = Next().spelling;
    const Extent where = Next().where;
    if (found.size() == 1 && std::string_view("+-*/%").find(found) != found.npos) {
      return Wrong(where, fmt::format("filters have no arithmetic, so '{}' cannot be used", found));
    }
    if (found == "=") return Wrong(where, "write == to compare");
    if (found == "and") return Wrong(where, "write && for 'and'");
    if (found == "or") return Wrong(where, "write || for 'or'");
    if (found == "(") return Wrong(where, "filters have no calls or casts");
    if (found == ")") return Wrong(where, "this ) closes nothing");
    return Expected(wanted);
  }

  static Check RequireNumber(const Node& node) {
    if (node.kind != Kind::kString) return {};
    return Wrong(node.where, "a string can only be compared with a field, by == or !=");
  }

  Check RequireInteger(const Node& node) const {
    const Node* inner = &node;
    while (inner->kind == Kind::kPlus || inner->kind == Kind::kNegate) inner = &nodes_[inner->left];
    if (inner->kind == Kind::kReal) return Wrong(node.where, "a bitwise operator needs integers");
    return RequireNumber(node);
  }

  Check CheckOperands(const Node& node) const {
    const Node& left = nodes_[node.left];
    const Node& right = nodes_[node.right];
    if (node.kind < Kind::kCompare) {
      WEFT_TRY(RequireInteger(left));
      return RequireInteger(right);
    }
    const auto may_be_text = [](const Node& side) {
      return side.kind == Kind::kString || side.kind == Kind::kPath;
    };
    if (node.kind == Kind::kCompare && TestsEquality(node) && may_be_text(left) &&
        may_be_text(right)) {
      if (!left.has_wildcard || !right.has_wildcard) return {};
      return Wrong(node.where, "two patterns cannot be compared");
    }
    WEFT_TRY(RequireNumber(left));
    return RequireNumber(right);
  }

  // Each of these leaves what it parsed as the last node.
  Check ParseBinary(int least_strength) {
    WEFT_TRY(ParseUnary());
    for (;;) {
      const auto op =
          std::ranges::find(kBinaryOperators, Next().spelling, &BinaryOperator::spelling);
      if (op == kBinaryOperators.end() || op->strength < least_strength) return {};
      // All but && and || keep their left value on the stack meanwhile.
      const uint32_t waiting = op->kind < Kind::kAnd ? 1 : 0;
      if (stack_depth_ + waiting >= kMaxStackDepth) {
        return Wrong(Next().where,
                     fmt::format("more than {} values are needed at once here", kMaxStackDepth));
      }
      ++at_;
      Node node{.kind = op->kind, .left = Last(), .word = op->orders};
      stack_depth_ += waiting;
      WEFT_TRY(ParseBinary(op->strength + 1));
      stack_depth_ -= waiting;
      node.right = Last();
      node.where = {nodes_[node.left].where.begin, nodes_[node.right].where.end};
      WEFT_TRY(CheckOperands(node));
      nodes_.push_back(std::move(node));
    }
  }

  Check ParseUnary() {
    const std::optional<Kind> kind = UnaryKind(Next().spelling);
    if (!kind && Next().spelling != "(") return ParseOperand();
    const Extent start = Next().where;
    if (++nesting_ > kMaxNesting) {
      return Wrong(start, fmt::format("the filter is nested more than {} deep", kMaxNesting));
    }
    ++at_;
    if (kind) {
      WEFT_TRY(ParseUnary());
      WEFT_TRY(AddUnary(*kind, start.begin));
    } else {
      WEFT_TRY(ParseBinary(1));
      if (Next().kind == Token::Kind::kEnd) return Wrong(start, "this ( is never closed");
      nodes_.back().where = {start.begin, Next().where.end};
      if (!Take(")")) return NotAnOperator("an operator or )");
    }
    --nesting_;
    return {};
  }

  Check AddUnary(Kind kind, uint32_t begin) {
    Node& operand = nodes_.back();
    WEFT_TRY(kind == Kind::kComplement ? RequireInteger(operand) : RequireNumber(operand));
    const Extent where = {begin, operand.where.end};
    if (kind == Kind::kNegate && operand.kind <= Kind::kReal) {
      operand.word = operand.kind == Kind::kReal ? operand.word ^ kRealSign : -operand.word;
      operand.where = where;
    } else {
      nodes_.push_back({.kind = kind, .where = where, .left = Last()});
    }
    return {};
  }

  Check ParseOperand() {
    const Token& token = Next();
    Node node{.where = token.where,
              .word = token.word,
              .pattern = token.pattern,
              .has_wildcard = token.has_wildcard};
    if (token.kind == Token::Kind::kEnd || token.kind == Token::Kind::kSymbol) {
      return Expected("a field, a number or a string");
    }
    ++at_;
    if (token.kind == Token::Kind::kReal) {
      node.kind = Kind::kReal;
    } else if (token.kind == Token::Kind::kString) {
      node.kind = Kind::kString;
    } else if (token.spelling == "true" || token.spelling == "false") {
      node.word = token.spelling == "true";
    } else if (token.spelling == "nullptr" || token.spelling == "NULL") {
      node.kind = Kind::kNull;
    } else if (token.kind == Token::Kind::kName) {
      node.kind = Kind::kPath;
      WEFT_TRY(ParseRoot(token, node.path));
      WEFT_TRY(ParseSteps(node.path));
      node.where.end = tokens_[at_ - 1].where.end;
    }
    nodes_.push_back(std::move(node));
    return {};
  }

  tl::expected<std::string, Diagnostic> TakeName(std::string_view what) {
    if (Next().kind != Token::Kind::kName) return Expected(what);
    return std::string(tokens_[at_++].spelling);
  }

  Check ParseRoot(const Token& first, Path& path) {
    if (!first.spelling.starts_with('$')) {
      path.steps.emplace_back(std::string(first.spelling));
      return {};
    }
    if ((first.spelling != "$ctx" && first.spelling != "$app") || !Take(".")) {
      return Wrong(first.where, "a context is written $ctx.NAME or $app.PROVIDER:NAME");
    }
    WEFT_TRY_VALUE(name, TakeName("the name of a context"));
    path.root = first.spelling == "$ctx" ? Path::Root::kContext : Path::Root::kAppContext;
    if (path.root == Path::Root::kAppContext) {
      if (!Take(":")) return Expected("a colon, as in $app.PROVIDER:NAME");
      WEFT_TRY_VALUE(rest, TakeName("the name of a context"));
      name += ":" + rest;
    }
    path.steps.emplace_back(std::move(name));
    return {};
  }

  Check ParseSteps(Path& path) {
    for (;;) {
      if (Take(".") || Take("->")) {
        WEFT_TRY_VALUE(name, TakeName("the name of a member"));
        path.steps.emplace_back(std::move(name));
      } else if (Take("[")) {
        if (Next().kind != Token::Kind::kInteger) return Expected("a constant index of 0 or more");
        path.steps.emplace_back(tokens_[at_++].word);
        if (!Take("]")) return Expected("]");
      } else {
        return {};
      }
    }
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  std::vector<Node> nodes_;
  uint32_t nesting_ = 0;
  uint32_t stack_depth_ = 0;
};

}  // namespace

std::string Path::Spelling(size_t step_count) const {
  std::string text;
  if (root != Root::kField) text = root == Root::kContext ? "$ctx" : "$app";
  for (size_t i = 0; i < std::min(step_count, steps.size()); ++i) {
    if (const auto* name = std::get_if<std::string>(&steps[i])) {
      text.append(text.empty() ? "" : ".").append(*name);
    } else {
      text += fmt::format("[{}]", std::get<uint64_t>(steps[i]));
    }
  }
  return text;
}

bool TestsEquality(const Node& comparison) {
  return comparison.word == kEqual || (comparison.word & kUnordered) != 0;
}

tl::expected<Expression, Diagnostic> Expression::Parse(std::string_view source) {
  if (source.size() > kMaxSourceSize) {
    return Wrong({kMaxSourceSize, kMaxSourceSize},
                 fmt::format("the filter is longer than {} bytes", kMaxSourceSize));
  }
  WEFT_TRY_VALUE(tokens, Tokenize(source));
  WEFT_TRY_VALUE(nodes, Parser(std::move(tokens)).Run());
  Expression expression;
  expression.source_ = source;
  expression.nodes_ = std::move(nodes);
  return expression;
}

}  // namespace weft::filter
