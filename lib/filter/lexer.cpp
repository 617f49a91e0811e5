#include "filter/lexer.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>

#include <fmt/core.h>

namespace weft::filter {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool IsNamePart(char c) {
  return IsDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' ||
         static_cast<uint8_t>(c) >= 0x80;
}

std::string_view WithoutSuffix(std::string_view text, std::string_view letters, size_t most) {
  for (; most > 0 && !text.empty() && letters.find(text.back()) != letters.npos; --most) {
    text.remove_suffix(1);
  }
  return text;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  tl::expected<std::vector<Token>, Diagnostic> Run() {
    std::vector<Token> tokens;
    do {
      if (auto mistake = SkipBlanks()) return tl::unexpected(*mistake);
      Token& token = tokens.emplace_back();
      start_ = at_;
      if (auto mistake = Read(token)) return tl::unexpected(*mistake);
      token.where = {start_, at_};
      token.spelling = Spelling();
    } while (tokens.back().kind != Token::Kind::kEnd);
    return tokens;
  }

 private:
  using Mistake = std::optional<Diagnostic>;

  char Peek(size_t ahead = 0) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
  }
  std::string_view Rest() const { return source_.substr(at_); }
  std::string_view Spelling() const { return source_.substr(start_, at_ - start_); }
  Mistake Wrong(std::string message) const { return Diagnostic{std::move(message), {start_, at_}}; }

  Mistake SkipBlanks() {
    for (;;) {
      at_ = std::min(source_.find_first_not_of(" \t\r\n", at_), source_.size());
      if (Rest().starts_with("//")) {
        at_ = std::min(source_.find('\n', at_), source_.size());
      } else if (Rest().starts_with("/*")) {
        const size_t end = source_.find("*/", at_ + 2);
        if (end == source_.npos) return Diagnostic{"this comment has no end", {at_, at_ + 2}};
        at_ = end + 2;
      } else {
        return {};
      }
    }
  }

  Mistake Read(Token& token) {
    if (Rest().empty()) return {};
    if (IsDigit(Peek()) || (Peek() == '.' && IsDigit(Peek(1)))) return ReadNumber(token);
    if (Peek() == 'L' && (Peek(1) == '"' || Peek(1) == '\'')) ++at_;
    if (Peek() == '"' || Peek() == '\'') return ReadString(token);
    if (IsNamePart(Peek())) {
      token.kind = Token::Kind::kName;
      while (IsNamePart(Peek())) ++at_;
      return {};
    }
    token.kind = Token::Kind::kSymbol;
    for (const std::string_view pair : {"<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "->"}) {
      if (Rest().starts_with(pair)) {
        at_ += 2;
        return {};
      }
    }
    ++at_;
    return {};
  }

  Mistake ReadNumber(Token& token) {
    const bool hex = Rest().starts_with("0x") || Rest().starts_with("0X");
    const std::string_view exponents = hex ? "pP" : "eE";
    while (IsNamePart(Peek()) || Peek() == '.') {
      const bool exponent = exponents.find(Peek()) != exponents.npos;
      at_ += exponent && (Peek(1) == '+' || Peek(1) == '-') ? 2 : 1;
    }
    std::string_view digits = Spelling().substr(hex ? 2 : 0);
    std::from_chars_result parsed{};
    if (digits.find('.') != digits.npos || digits.find_first_of(exponents) != digits.npos) {
      digits = WithoutSuffix(digits, hex ? "lL" : "fFlL", 1);
      double real = 0;
      parsed = std::from_chars(digits.data(), digits.data() + digits.size(), real,
                               hex ? std::chars_format::hex : std::chars_format::general);
      token.kind = Token::Kind::kReal;
      token.word = std::bit_cast<uint64_t>(real);
    } else {
      digits = WithoutSuffix(digits, "uUlL", 3);
      const int plain_base = digits.starts_with('0') ? 8 : 10;
      parsed = std::from_chars(digits.data(), digits.data() + digits.size(), token.word,
                               hex ? 16 : plain_base);
      token.kind = Token::Kind::kInteger;
    }
    if (parsed.ec == std::errc::result_out_of_range) {
      return Wrong("this number does not fit in 64 bits");
    }
    if (parsed.ec == std::errc() && parsed.ptr == digits.data() + digits.size()) return {};
    if (std::ranges::all_of(Spelling(), IsDigit)) {
      return Wrong("a number that starts with 0 is octal, and cannot hold 8 or 9");
    }
    return Wrong(fmt::format("'{}' is not a number", Spelling()));
  }

  Mistake ReadString(Token& token) {
    token.kind = Token::Kind::kString;
    const char quote = source_[at_++];
    while (!Rest().empty()) {
      char c = source_[at_++];
      if (c == quote) return {};
      if (c != '\\') {
        token.has_wildcard |= c == '*';
      } else if (Rest().empty()) {
        break;
      } else if (auto mistake = ReadEscape(c)) {
        return mistake;
      } else if (c == '*' || c == '\\') {
        token.pattern += '\\';
      }
      token.pattern += c;
    }
    return Wrong(fmt::format("this string has no closing {}", quote));
  }

  Mistake ReadEscape(char& c) {
    constexpr std::string_view kLetters = "*\\\"'nrt";
    constexpr std::string_view kMeanings = "*\\\"'\n\r\t";
    if (const size_t found = kLetters.find(Peek()); found != kLetters.npos) {
      c = kMeanings[found];
      ++at_;
      return {};
    }
    if (Peek() == 'x' && Rest().size() >= 3) {
      const char* digits = source_.data() + at_ + 1;
      uint8_t byte = 0;
      if (std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
        c = static_cast<char>(byte);
        at_ += 3;
        return {};
      }
    }
    return Diagnostic{R"(unknown escape; there are \* \\ \" \' \n \r \t and \xNN)",
                      {at_ - 1, at_ + 1}};
  }

  std::string_view source_;
  uint32_t start_ = 0;
  uint32_t at_ = 0;
};

}  // namespace

tl::expected<std::vector<Token>, Diagnostic> Tokenize(std::string_view source) {
  return Lexer(source).Run();
}

}  // namespace weft::filter
