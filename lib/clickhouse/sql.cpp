#include "clickhouse/sql.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <vector>

namespace weft::clickhouse {
namespace {

bool IsWordByte(uint8_t c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_'); }

// What lies between the wildcards, and before and after them.
std::vector<std::string> SplitPattern(std::string_view pattern) {
  std::vector<std::string> pieces(1);
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '*') {
      pieces.back() += pattern[pattern[i] == '\\' && i + 1 < pattern.size() ? ++i : i];
    } else if (pieces.size() == 1 || !pieces.back().empty()) {
      pieces.emplace_back();
    }
  }
  return pieces;
}

}  // namespace

std::string Quote(std::string_view text) {
  std::string quoted = "'";
  for (const uint8_t c : text) {
    const bool is_plain = IsWordByte(c) || std::string_view(" .,:[]").find(c) != text.npos;
    quoted += is_plain ? std::string(1, c) : fmt::format("\\x{:02X}", c);
  }
  return quoted + "'";
}

bool IsPlainName(std::string_view name) {
  return !name.empty() && name.size() <= 100 && (name[0] < '0' || name[0] > '9') &&
         std::ranges::all_of(name, IsWordByte);
}

std::string Matches(std::string_view expression, std::string_view pattern) {
  const std::vector<std::string> pieces = SplitPattern(pattern);
  if (pieces.size() == 1) return fmt::format("({} = {})", expression, Quote(pieces[0]));
  if (pieces.size() == 2 && pieces[1].empty()) {
    return pieces[0].empty() ? "(1 = 1)"
                             : fmt::format("startsWith({}, {})", expression, Quote(pieces[0]));
  }
  if (pieces.size() == 3 && pieces[0].empty() && pieces[2].empty()) {
    return fmt::format("(position({}, {}) > 0)", expression, Quote(pieces[1]));
  }
  // In hex, since LIKE and regular expressions take their text for UTF-8.
  std::string regex = "^";
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) regex += "(?:..)*";
    for (const uint8_t c : piece) regex += fmt::format("{:02X}", c);
  }
  return fmt::format("match(hex({}), {})", expression, Quote(regex + "$"));
}

bool EndsInWildcard(std::string_view pattern) {
  const std::vector<std::string> pieces = SplitPattern(pattern);
  return pieces.size() > 1 && pieces.back().empty();
}

bool Rows::CanHold(std::string_view part) {
  return std::ranges::all_of(part, [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'F') || c == '\t' || c == '\n' || c == '-';
  });
}

bool Rows::IsWellFormed(std::string_view lines) {
  return (lines.empty() || lines.ends_with('\n')) && CanHold(lines);
}

bool Rows::Next() {
  if (next_line_ >= lines_.size()) return false;
  at_ = next_line_;
  next_line_ = std::min(lines_.find('\n', at_), lines_.size() - 1) + 1;
  return true;
}

std::string_view Rows::Column() {
  if (at_ >= next_line_) return {};
  const std::string_view rest = std::string_view(lines_).substr(at_, next_line_ - 1 - at_);
  const std::string_view column = rest.substr(0, rest.find('\t'));
  at_ += column.size() + 1;
  return column;
}

uint64_t Rows::Number() {
  std::string_view digits = Column();
  const bool is_negative = digits.starts_with('-');
  if (is_negative) digits.remove_prefix(1);
  uint64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return is_negative ? -number : number;
}

std::string Rows::Text() {
  const std::string_view digits = Column();
  const auto value = [](char digit) { return digit <= '9' ? digit - '0' : digit - 'A' + 10; };
  std::string text(digits.size() / 2, '\0');
  for (size_t i = 0; i < text.size(); ++i) {
    text[i] = static_cast<char>(value(digits[2 * i]) * 16 + value(digits[2 * i + 1]));
  }
  return text;
}

}  // namespace weft::clickhouse
