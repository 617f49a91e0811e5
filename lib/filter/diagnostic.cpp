#include "filter/diagnostic.h"

#include <algorithm>

#include "base/terminal_text.h"
#include "schema/character_width.h"

namespace weft::filter {
namespace {

constexpr size_t kContextBytes = 40;

size_t Columns(std::string_view printable) {
  size_t columns = 0;
  while (!printable.empty()) {
    char32_t c = 0;
    printable.remove_prefix(std::max<size_t>(DecodeUtf8(printable, c), 1));
    columns += CharacterWidth(c);
  }
  return columns;
}

// `offset`, moved back to the start of a character.
size_t CharacterStart(std::string_view text, size_t offset) {
  if (offset >= text.size()) return text.size();
  for (int i = 0; i < 3 && offset > 0 && (text[offset] & 0xc0) == 0x80; ++i) --offset;
  return offset;
}

}  // namespace

std::vector<std::string> Diagnostic::Lines(std::string_view source) const {
  const size_t begin = CharacterStart(source, where.begin);
  const size_t end = std::max(
      begin, CharacterStart(source, std::min<size_t>(where.end, begin + 2 * kContextBytes)));
  const size_t first = CharacterStart(source, begin - std::min(begin, kContextBytes));
  const size_t last = CharacterStart(source, end + kContextBytes);

  const std::string before =
      (first > 0 ? "  ..." : "  ") + Printable(source.substr(first, begin - first));
  const std::string marked = Printable(source.substr(begin, end - begin));
  const std::string after =
      Printable(source.substr(end, last - end)) + (last < source.size() ? "..." : "");
  std::string caret(Columns(before), ' ');
  caret.append("^").append(std::max<size_t>(Columns(marked), 1) - 1, '~');
  return {Printable(message), before + marked + after, caret};
}

}  // namespace weft::filter
