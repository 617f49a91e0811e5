// A parsed filter. docs/filters.md describes the language.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <tl/expected.hpp>

#include "filter/diagnostic.h"

namespace weft::filter {

inline constexpr size_t kMaxSourceSize = 65535;
inline constexpr uint32_t kMaxNesting = 64;

// What an operand names: `a.b[3]`, `$ctx.vtid` or `$app.provider:name`.
struct Path {
  enum class Root : uint8_t { kField, kContext, kAppContext };
  using Step = std::variant<std::string, uint64_t>;  // A member or an index.

  Root root = Root::kField;
  std::vector<Step> steps;  // The first is a name.

  // As the user would write the first `step_count` steps.
  std::string Spelling(size_t step_count = SIZE_MAX) const;
};

struct Node {
  enum class Kind : uint8_t {
    kInteger,
    kReal,
    kString,
    kNull,
    kPath,
    // Of `left`:
    kPlus,
    kNegate,
    kNot,
    kComplement,
    // Of `left` and `right`:
    kShiftLeft,
    kShiftRight,
    kBitAnd,
    kBitXor,
    kBitOr,
    kCompare,
    kAnd,
    kOr,
  };

  bool IsBinary() const { return kind >= Kind::kShiftLeft; }

  Kind kind = Kind::kInteger;
  Extent where;
  uint32_t left = 0;  // Indexes of nodes.
  uint32_t right = 0;
  uint64_t word = 0;    // A number's bits, or the orders for which a comparison is true.
  std::string pattern;  // A string, in the form that PatternMatches takes.
  bool has_wildcard = false;
  Path path;
};

// Whether a kCompare node is == or !=.
bool TestsEquality(const Node& comparison);

class Expression {
 public:
  // Refuses what is wrong whatever the event: syntax, and literals of the wrong type.
  static tl::expected<Expression, Diagnostic> Parse(std::string_view source);

  const std::string& source() const { return source_; }
  // Operands come before their operator, so the root is last.
  const std::vector<Node>& nodes() const { return nodes_; }

 private:
  std::string source_;
  std::vector<Node> nodes_;
};

}  // namespace weft::filter
