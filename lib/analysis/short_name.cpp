#include "analysis/short_name.h"

#include <algorithm>

namespace weft::analysis {
namespace {

// Whether the bracket at `i` is part of a name such as operator<<, operator-> or operator<=>.
bool IsOperatorSymbol(std::string_view name, size_t i) {
  const size_t near = i - std::min<size_t>(i, 3);  // No operator is longer.
  const size_t start = near + (name.substr(near, i - near).find_last_not_of("<>=-") + 1);
  if (!name.substr(0, start).ends_with("operator")) return name.substr(0, i + 1).ends_with("->");
  for (const std::string_view symbol : {"<<=", ">>=", "<=>", "<<", ">>", "->", "<", ">"}) {
    if (name.substr(start).starts_with(symbol)) return i < start + symbol.size();
  }
  return false;
}

// Replaces what is inside more than `levels` angle brackets. Unbalanced names are left alone.
std::string FoldTemplates(std::string_view name, int levels) {
  std::string out;
  int depth = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool is_bracket = (name[i] == '<' || name[i] == '>') && !IsOperatorSymbol(name, i);
    if (is_bracket && name[i] == '>' && --depth < 0) return std::string(name);
    if (depth <= levels) out += name[i];
    if (is_bracket && name[i] == '<' && depth++ == levels) out += "…";
  }
  return depth == 0 ? out : std::string(name);
}

// Keeps the innermost scopes that fit, and at least one beside the name.
std::string DropOuterScopes(const std::string& name, size_t limit) {
  size_t start = 0;
  int parts = 0;
  int depth = 0;
  for (size_t i = name.size(); i-- > 1;) {
    depth += static_cast<int>(name[i] == ')') - static_cast<int>(name[i] == '(');
    if (depth != 0 || name[i] != ':' || name[i - 1] != ':') continue;
    if (++parts > 2 && name.size() - i > limit) break;
    if (parts >= 2) start = i - 1;
  }
  return start == 0 ? name : "…" + name.substr(start);
}

}  // namespace

std::string ShortName(std::string_view name, size_t limit) {
  std::string out(name);
  for (int levels = 1; levels >= 0 && out.size() > limit; --levels)
    out = FoldTemplates(name, levels);
  return out.size() > limit ? DropOuterScopes(out, limit) : out;
}

}  // namespace weft::analysis
