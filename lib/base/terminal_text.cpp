#include "base/terminal_text.h"

#include <bit>
#include <cstdint>

namespace weft {
namespace {

bool ControlsTerminal(char32_t c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069);
}

void AppendEscape(std::string& out, uint8_t byte) {
  if (byte == '\n') {
    out += "\\n";
  } else if (byte == '\t') {
    out += "\\t";
  } else if (byte == '\r') {
    out += "\\r";
  } else {
    constexpr char kDigits[] = "0123456789abcdef";
    out += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
  }
}

}  // namespace

size_t DecodeUtf8(std::string_view text, char32_t& code_point) {
  if (text.empty()) return 0;
  const auto first = static_cast<uint8_t>(text[0]);
  code_point = first;
  if (first < 0x80) return 1;
  const size_t length = std::countl_one(first);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  code_point &= 0x7fU >> length;
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    if ((next & 0xc0) != 0x80) return 0;
    code_point = code_point << 6 | (next & 0x3f);
  }
  constexpr char32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code_point >= 0xd800 && code_point < 0xe000;
  return code_point < kSmallest[length] || code_point > 0x10ffff || surrogate ? 0 : length;
}

void AppendPrintable(std::string& out, std::string_view text, bool quoted) {
  if (quoted) out += '"';
  while (!text.empty()) {
    char32_t c = 0;
    const size_t length = DecodeUtf8(text, c);
    const std::string_view character = text.substr(0, length == 0 ? 1 : length);
    if (length == 0 || ControlsTerminal(c)) {
      for (const char byte : character) AppendEscape(out, byte);
    } else {
      if (quoted && (c == '"' || c == '\\')) out += '\\';
      out += character;
    }
    text.remove_prefix(character.size());
  }
  if (quoted) out += '"';
}

std::string Printable(std::string_view text) {
  std::string out;
  AppendPrintable(out, text);
  return out;
}

}  // namespace weft
