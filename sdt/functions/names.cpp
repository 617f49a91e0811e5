#include "functions/names.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace weft::functions {
namespace {

constexpr size_t kMaxNameSize = 512;

bool IsWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

// The length of the bracketed group that `text` starts with.
size_t GroupSize(std::string_view text) {
  int round = 0;
  int angle = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    round += (c == '(' || c == '{' || c == '[') - (c == ')' || c == '}' || c == ']');
    if (round == 0) angle += (c == '<') - (c == '>');
    if (round <= 0 && angle <= 0) return i + 1;
  }
  return text.size();
}

size_t OperatorSize(std::string_view text) {
  size_t size = std::string_view("operator").size();
  if (text.substr(size).starts_with("()")) return size + 2;
  if (!text.substr(size).starts_with(' ')) {
    size = std::min(text.find_first_not_of("+-*/%^&|~!=<>,[]", size), text.size());
    // Template arguments can follow at once, unless the operator ends in <.
    const bool opens =
        size < text.size() && text[size - 1] == '<' && text[size] != '(' && text[size] != ' ';
    return size - opens + (text.substr(size).starts_with(" <") ? 1 : 0);
  }
  while (size < text.size() && text[size] != '(')
    size += text[size] == '<' ? GroupSize(text.substr(size)) : 1;
  return size;
}

}  // namespace

SymbolParts SplitSymbol(std::string_view symbol) {
  using Kind = SymbolParts::Kind;
  constexpr std::pair<std::string_view, Kind> kSuffixes[] = {
      {"cold", Kind::kCold},         {"part", Kind::kPart},        {"resume", Kind::kPart},
      {"destroy", Kind::kPart},      {"cleanup", Kind::kPart},     {"actor", Kind::kPart},
      {"_omp_fn", Kind::kPart},      {"isra", Kind::kClone},       {"constprop", Kind::kClone},
      {"specialized", Kind::kClone}, {"argelim", Kind::kClone},    {"argprom", Kind::kClone},
      {"lto_priv", Kind::kWhole},    {"localalias", Kind::kWhole}, {"llvm", Kind::kWhole},
      {"__uniq", Kind::kWhole}};
  SymbolParts parts{symbol};
  // From the end, since other languages have dots in their names.
  for (size_t dot = 0; (dot = parts.stem.rfind('.')) != std::string_view::npos && dot != 0;) {
    const std::string_view word = parts.stem.substr(dot + 1);
    const auto* known =
        std::ranges::find(kSuffixes, word, &std::pair<std::string_view, Kind>::first);
    const bool is_number = word.find_first_not_of("0123456789") == std::string_view::npos;
    if (known != std::end(kSuffixes)) {
      parts.kind = std::max(parts.kind, known->second);
    } else if (!is_number && symbol.starts_with("_Z")) {
      parts.kind = std::max(parts.kind, Kind::kPart);
    } else if (!is_number) {
      break;
    }
    parts.stem = parts.stem.substr(0, dot);
  }
  parts.suffix = symbol.substr(parts.stem.size());
  return parts;
}

std::string WithoutUnwrittenScopes(std::string name) {
  for (const std::string_view scope : {"(anonymous namespace)::", "__cxx11::", "__1::", "_V2::"}) {
    for (size_t at = 0; (at = name.find(scope, at)) != std::string::npos;) {
      at == 0 || !IsWordCharacter(name[at - 1]) ? void(name.erase(at, scope.size())) : void(++at);
    }
  }
  for (size_t at = 0; (at = name.find("[abi:", at)) != std::string::npos;)
    name.erase(at, GroupSize(std::string_view(name).substr(at)));
  return name;
}

std::string FunctionName(std::string_view stem) {
  // Thunks and the like have no name of their own.
  if (!stem.starts_with("_Z") || stem.starts_with("_ZT") || stem.starts_with("_ZG"))
    return std::string(stem);
  std::string whole = Demangle(stem);
  // The library's demangler may be older than the types of the parameters, but the name comes
  // first.
  for (size_t size = 4; whole.starts_with("_Z") && size < std::min(stem.size(), kMaxNameSize);
       ++size)
    whole = Demangle(stem.substr(0, size));
  if (whole.starts_with("_Z")) return std::string(stem);
  whole = WithoutUnwrittenScopes(std::move(whole));
  std::string name;
  for (std::string_view rest = whole; !rest.empty();) {
    size_t size = 1;
    if (rest.starts_with("operator") && (name.empty() || name.ends_with(':')) && rest.size() > 8 &&
        !IsWordCharacter(rest[8])) {
      size = OperatorSize(rest);
    } else if (rest[0] == '<' || rest[0] == '{') {
      size = GroupSize(rest);
    } else if (rest[0] == '(') {
      rest.remove_prefix(GroupSize(rest));
      if (!name.empty()) rest.remove_prefix(std::min(rest.find("::"), rest.size()));
      continue;
    } else if (rest[0] == ' ') {
      name.clear();  // That was the result's type.
      rest.remove_prefix(1);
      continue;
    }
    name += rest.substr(0, size);
    rest.remove_prefix(size);
  }
  return name.empty() ? std::string(stem) : name;
}

std::string ShortName(std::string_view path) {
  std::string name(path.substr(path.rfind('/') + 1));
  for (size_t at = 0; (at = name.find(".so", at + 1)) != std::string::npos;) {
    if (at + 3 == name.size() || name[at + 3] == '.') name.resize(at);
  }
  std::ranges::replace(name, ':', '_');
  return name;
}

size_t EditDistance(std::string_view a, std::string_view b, size_t limit) {
  if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) > limit) return limit + 1;
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (std::tolower(c) != std::tolower(b[j - 1]));
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
    if (std::ranges::min(row) > limit) return limit + 1;
  }
  return row.back();
}

}  // namespace weft::functions
