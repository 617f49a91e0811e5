#include "schema/number_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

namespace weft {
namespace {

template <typename T, typename... Args>
void AppendDigits(std::string& out, T number, Args... args) {
  char digits[64];
  out.append(digits, std::to_chars(digits, digits + sizeof digits, number, args...).ptr - digits);
}

template <typename T>
bool AppendFloat(std::string& out, T number) {
  if (std::isnan(number)) {
    out += "nan";
  } else {
    AppendDigits(out, number);
  }
  return std::isfinite(number);
}

void AppendInteger128(std::string& out, const Value& value) {
  auto limbs = LoadUnchecked<std::array<uint32_t, 4>>(value.bytes);
  if (value.type().is_signed && limbs[3] >> 31 != 0) {
    out += '-';
    bool carry = true;
    for (uint32_t& limb : limbs) {
      limb = ~limb + (carry ? 1 : 0);
      carry = carry && limb == 0;
    }
  }
  const size_t start = out.size();
  do {
    uint64_t rest = 0;
    for (int i = 3; i >= 0; --i) {
      rest = rest << 32 | limbs[i];
      limbs[i] = rest / 10;
      rest %= 10;
    }
    out += static_cast<char>('0' + rest);
  } while (limbs != std::array<uint32_t, 4>{});
  std::reverse(out.begin() + start, out.end());
}

// A finite x87 or binary128 float: (high * 2^64 + low) * 2^exponent.
struct WideParts {
  bool negative;
  uint64_t high;
  uint64_t low;
  int exponent;
};

std::optional<WideParts> SplitWide(const Value& value) {
  const auto low = LoadUnchecked<uint64_t>(value.bytes + 8);
  const auto high = LoadUnchecked<uint64_t>(value.bytes + 16);
  const bool is_x87 = value.type().size == 10;
  const auto top = static_cast<uint16_t>(is_x87 ? high : high >> 48);
  const int biased = top & 0x7fff;
  if (biased == 0x7fff) return std::nullopt;
  const int exponent = std::max(biased, 1) - 16383;
  if (is_x87) return WideParts{top >> 15 != 0, 0, low, exponent - 63};
  constexpr uint64_t kLeadingBit = uint64_t{1} << 48;
  return WideParts{top >> 15 != 0, (high & (kLeadingBit - 1)) | (biased != 0 ? kLeadingBit : 0),
                   low, exponent - 112};
}

// For a value that long double cannot hold: 36 digits tell any two binary128 values apart.
void AppendByLongArithmetic(std::string& out, const WideParts& parts) {
  constexpr uint64_t kLimb = 1'000'000'000;
  std::vector<uint32_t> limbs{0};
  const auto multiply_add = [&](uint64_t factor, uint64_t carry) {
    for (uint32_t& limb : limbs) {
      carry += limb * factor;
      limb = carry % kLimb;
      carry /= kLimb;
    }
    for (; carry != 0; carry /= kLimb) limbs.push_back(carry % kLimb);
  };
  for (const uint64_t half : {parts.high, parts.low}) {
    multiply_add(uint64_t{1} << 32, half >> 32);
    multiply_add(uint64_t{1} << 32, half & UINT32_MAX);
  }
  // 2^-n is 5^n / 10^n.
  for (int left = std::abs(parts.exponent); left > 0;) {
    uint64_t factor = 1;
    for (; left > 0 && factor < kLimb / 5; --left) factor *= parts.exponent < 0 ? 5 : 2;
    multiply_add(factor, 0);
  }
  std::string digits;
  for (auto limb = limbs.rbegin(); limb != limbs.rend(); ++limb) {
    const std::string part = std::to_string(*limb);
    digits.append(digits.empty() ? 0 : 9 - part.size(), '0').append(part);
  }
  int power = static_cast<int>(digits.size()) - 1 + std::min(parts.exponent, 0);
  constexpr size_t kDigits = 36;
  if (digits.size() > kDigits) {
    const bool round_up = digits[kDigits] >= '5';
    digits.resize(kDigits);
    if (round_up) {
      digits.erase(digits.find_last_not_of('9') + 1);
      power += digits.empty() ? 1 : 0;
      if (digits.empty()) digits = "0";
      ++digits.back();
    }
  }
  digits.erase(std::max<size_t>(digits.find_last_not_of('0') + 1, 1));
  if (digits.size() > 1) digits.insert(1, ".");
  out.append(parts.negative ? "-" : "").append(digits);
  if (power != 0) out.append("e").append(std::to_string(power));
}

}  // namespace

void AppendUnsigned(std::string& out, uint64_t number) { AppendDigits(out, number); }
void AppendSigned(std::string& out, int64_t number) { AppendDigits(out, number); }

void AppendAddress(std::string& out, uint64_t address) {
  char text[18] = {'0', 'x'};
  out.append(text, std::to_chars(text + 2, text + sizeof text, address, 16).ptr - text);
}

void AppendInteger(std::string& out, const Value& value) {
  if (value.type().size == 16 && value.kind() == ValueKind::kInteger) {
    AppendInteger128(out, value);
  } else if (value.type().is_signed) {
    AppendSigned(out, static_cast<int64_t>(value.Word()));
  } else {
    AppendUnsigned(out, value.Word());
  }
}

bool IsBeyondDouble(const Value& value) {
  const uint64_t word = value.Word();
  const bool negative = value.type().is_signed && static_cast<int64_t>(word) < 0;
  if (value.type().size == 16 && value.kind() == ValueKind::kInteger &&
      LoadUnchecked<uint64_t>(value.bytes + 8) != (negative ? UINT64_MAX : 0)) {
    return true;
  }
  return (negative ? -word : word) > uint64_t{1} << 53;
}

long double WideReal(const Value& value) {
  const std::optional<WideParts> parts = value.type().size > 8 ? SplitWide(value) : std::nullopt;
  if (!parts) return value.Real();
  const long double magnitude =
      std::ldexp(static_cast<long double>(parts->high) * 0x1p64L + parts->low, parts->exponent);
  return parts->negative ? -magnitude : magnitude;
}

bool AppendReal(std::string& out, const Value& value) {
  const size_t size = value.type().size;
  if (size == 4) return AppendFloat(out, LoadUnchecked<float>(value.bytes));
  const std::optional<WideParts> parts = size > 8 ? SplitWide(value) : std::nullopt;
  if (!parts || (parts->high == 0 && parts->low == 0)) return AppendFloat(out, value.Real());
  if (std::numeric_limits<long double>::digits == (size == 10 ? 64 : 113)) {
    return AppendFloat(out, WideReal(value));
  }
  AppendByLongArithmetic(out, *parts);
  return true;
}

}  // namespace weft
