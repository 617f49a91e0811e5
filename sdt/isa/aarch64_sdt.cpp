// SDT probes' operands, from which the spaces are gone.

#include <algorithm>
#include <charconv>

#include "isa/aarch64_registers.h"

namespace weft::isa {
namespace {

std::optional<int64_t> ParseNumber(std::string_view text) {
  if (text.starts_with('#')) text.remove_prefix(1);
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  const bool is_hex = text.starts_with("0x");
  uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data() + (is_hex ? 2 : 0), end, value, is_hex ? 16 : 10);
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return static_cast<int64_t>(is_negative ? -value : value);
}

std::optional<Register> ParseRegister(std::string_view text) {
  if (text == "sp") return kSp;
  if (text == "xzr" || text == "wzr") return kZero;
  if (text.size() < 2 || text.find_first_not_of("0123456789", 1) != std::string_view::npos)
    return std::nullopt;
  const uint64_t number = ParseNumber(text.substr(1)).value_or(-1);
  if ((text[0] == 'x' || text[0] == 'w') && number <= kLink) return number;
  const bool is_vector = std::string_view("vqdshb").find(text[0]) != std::string_view::npos;
  if (is_vector && number < 32 && Vector(number) != kZero) return Vector(number);
  return std::nullopt;
}

// A number, or the low bits of SYMBOL or SYMBOL+NUMBER.
std::optional<int64_t> ParseOffset(std::string_view text, const SymbolLookup& find) {
  constexpr std::string_view kLowBits = ":lo12:";
  if (text.starts_with('#')) text.remove_prefix(1);
  if (!text.starts_with(kLowBits)) return ParseNumber(text);
  text.remove_prefix(kLowBits.size());
  const size_t sign = text.find_first_of("+-");
  const std::optional<int64_t> symbol = find(text.substr(0, sign), false);
  const std::optional<int64_t> more =
      sign == std::string_view::npos ? 0 : ParseNumber(text.substr(sign));
  if (!symbol || !more) return std::nullopt;
  return (static_cast<uint64_t>(*symbol) + *more) & 0xfff;
}

std::string_view TakePart(std::string_view& text) {
  const std::string_view part = text.substr(0, text.find(','));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

}  // namespace

uint64_t CheaperSdtSite(Bytes /*code*/) { return 0; }

std::optional<Operand> ParseOperand(std::string_view text, uint64_t /*site*/,
                                    const SymbolLookup& find) {
  if (const std::optional<int64_t> value = ParseNumber(text)) return Operand{.offset = *value};
  if (const std::optional<Register> one = ParseRegister(text)) return Operand{.base = *one};
  if (text.size() < 2 || !text.starts_with('[') || !text.ends_with(']')) return std::nullopt;
  text = text.substr(1, text.size() - 2);
  const std::optional<Register> base = ParseRegister(TakePart(text));
  if (!base || *base > kSp) return std::nullopt;
  Operand operand{.in_memory = true, .base = *base};
  const std::string_view second = TakePart(text);
  if (const std::optional<Register> index = ParseRegister(second); index && second[0] == 'x') {
    const uint64_t shift = text.empty()              ? 0
                           : text.starts_with("lsl") ? ParseNumber(text.substr(3)).value_or(-1)
                                                     : -1;
    if (shift > 3) return std::nullopt;
    operand.index = *index;
    operand.scale = 1 << shift;
    return operand;
  }
  const std::optional<int64_t> offset = second.empty() ? 0 : ParseOffset(second, find);
  if (!offset || !text.empty()) return std::nullopt;
  operand.offset = *offset;
  return operand;
}

}  // namespace weft::isa
