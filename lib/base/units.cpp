#include "base/units.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

namespace weft {
namespace {

struct Unit {
  std::string_view spellings;  // Each between spaces.
  double factor;
};

constexpr Unit kSizeUnits[] = {{"  b byte bytes ", 1},
                               {" k kb kib ", 0x1p10},
                               {" m mb mib ", 0x1p20},
                               {" g gb gib ", 0x1p30},
                               {" t tb tib ", 0x1p40}};
constexpr Unit kTimeUnits[] = {{" ns nsec ", 1},
                               {" us µs μs usec ", 1e3},
                               {" ms msec ", 1e6},
                               {" s sec secs second seconds ", 1e9},
                               {" m min mins minute minutes ", 60e9},
                               {" h hr hour hours ", 3600e9},
                               {" d day days ", 86400e9}};

bool StartsNumber(char c) { return (c >= '0' && c <= '9') || c == '.'; }

// Takes one number and its unit from the front of `text`.
std::optional<double> TakeQuantity(std::string_view& text, std::span<const Unit> units) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  if (text.empty() || !StartsNumber(text[0])) return std::nullopt;
  double number = 0;
  const auto parsed =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (parsed.ec != std::errc()) return std::nullopt;
  text.remove_prefix(parsed.ptr - text.data());
  std::string word;
  for (; !text.empty() && !StartsNumber(text[0]); text.remove_prefix(1)) {
    if (text[0] != ' ') word += static_cast<char>(std::tolower(static_cast<uint8_t>(text[0])));
  }
  for (const Unit& unit : units) {
    if (unit.spellings.find(" " + word + " ") != std::string_view::npos) {
      return number * unit.factor;
    }
  }
  return std::nullopt;
}

Result<uint64_t> ToInteger(double value, std::string_view text) {
  if (value >= 0x1p63) return Fail("'{}' is too large", text);
  return static_cast<uint64_t>(std::llround(value));
}

}  // namespace

Result<uint64_t> ParseSize(std::string_view text) {
  std::string_view rest = text;
  const std::optional<double> size = TakeQuantity(rest, kSizeUnits);
  if (!size || !rest.empty()) return Fail("'{}' is not a size; write 512K, 64M or 1.5G", text);
  return ToInteger(*size, text);
}

Result<uint64_t> ParseDuration(std::string_view text) {
  if (text == "0") return 0;
  std::string_view rest = text;
  double total = 0;
  do {
    const std::optional<double> part = TakeQuantity(rest, kTimeUnits);
    if (!part) return Fail("'{}' is not a duration; give a unit, as in 250us, 5ms or 1.5h", text);
    total += *part;
  } while (!rest.empty());
  return ToInteger(total, text);
}

std::string FormatSize(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr const char* kNames[] = {"KiB", "MiB", "GiB", "TiB"};
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1023.95 && unit + 1 < std::size(kNames); ++unit) value /= 1024;
  return fmt::format("{:.1f} {}", value, kNames[unit]);
}

std::string FormatDuration(uint64_t nanos) {
  const auto value = static_cast<double>(nanos);
  if (nanos < 1000) return fmt::format("{} ns", nanos);
  if (nanos < 9'950) return fmt::format("{:.1f} us", value / 1e3);
  if (nanos < 999'500) return fmt::format("{:.0f} us", value / 1e3);
  if (nanos < 999'995'000) return fmt::format("{:.2f} ms", value / 1e6);
  if (value < 600e9) return fmt::format("{:.2f} s", value / 1e9);
  if (value < 7200e9) return fmt::format("{:.1f} min", value / 60e9);
  return fmt::format("{:.1f} h", value / 3600e9);
}

}  // namespace weft
