// IEEE 754 by integer code, since a probe may not touch floating-point registers or flags.
#pragma once

#include "bytecode.h"

namespace weft::filter {

inline constexpr uint64_t kRealSign = uint64_t{1} << 63;
inline constexpr uint64_t kRealInfinity = uint64_t{0x7ff} << 52;

// The double nearest to `magnitude` * 2^`scale`, ties to even. The result must be a normal number.
inline uint64_t ScaledRealBits(uint64_t magnitude, int scale) {
  if (magnitude == 0) return 0;
  const int zeros = __builtin_clzll(magnitude);
  const uint64_t aligned = magnitude << zeros;
  const uint64_t kept = aligned >> 11;
  const uint64_t dropped = aligned & 0x7ff;
  const bool round_up = dropped + (kept & 1) > 0x400;
  // The leading bit of `kept`, and any carry from rounding, add to the exponent.
  return (static_cast<uint64_t>(1022 + 63 - zeros + scale) << 52) + kept + (round_up ? 1 : 0);
}

inline uint64_t IntegerToRealBits(uint64_t integer) {
  const uint64_t sign = integer & kRealSign;
  return sign | ScaledRealBits(sign != 0 ? -integer : integer, 0);
}

inline uint64_t FloatToRealBits(uint32_t bits) {
  const uint64_t sign = uint64_t{bits >> 31} << 63;
  const int exponent = static_cast<int>(bits >> 23 & 0xff);
  const uint64_t fraction = bits & 0x7fffff;
  if (exponent == 0xff) return sign | kRealInfinity | fraction << 29;
  if (exponent == 0) return sign | ScaledRealBits(fraction, -149);
  return sign | ScaledRealBits(fraction | 0x800000, exponent - 150);
}

inline uint64_t HalfToRealBits(uint16_t bits) {
  const uint64_t sign = static_cast<uint64_t>(bits >> 15) << 63;
  const int exponent = bits >> 10 & 31;
  const uint64_t fraction = bits & 1023;
  if (exponent == 31) return sign | kRealInfinity | fraction << 42;
  if (exponent == 0) return sign | ScaledRealBits(fraction, -24);
  return sign | ScaledRealBits(fraction | 1024, exponent - 25);
}

// `high` is the sign and the exponent. What is too small for a normal double becomes zero.
inline uint64_t X87ToRealBits(uint64_t significand, uint16_t high) {
  const uint64_t sign = static_cast<uint64_t>(high >> 15) << 63;
  const int exponent = (high & 0x7fff) - 16383;
  if (exponent == 16384 && significand << 1 != 0) return sign | kRealInfinity | 1;
  if (exponent > 1023) return sign | kRealInfinity;
  if (exponent < -1022 || significand >> 63 == 0) return sign;
  return sign | ScaledRealBits(significand, exponent - 63);
}

inline uint64_t QuadToRealBits(uint64_t low, uint64_t high) {
  // The last bit stands for all that are cut off, so that the result is rounded only once.
  return X87ToRealBits(kRealSign | (high << 16 >> 1) | low >> 49 | (low << 15 != 0 ? 1 : 0),
                       static_cast<uint16_t>(high >> 48));
}

inline uint16_t OrderOfIntegers(int64_t left, int64_t right) {
  if (left == right) return kEqual;
  return left < right ? kLess : kGreater;
}

inline uint16_t OrderOfReals(uint64_t left, uint64_t right) {
  if ((left & ~kRealSign) > kRealInfinity || (right & ~kRealSign) > kRealInfinity) {
    return kUnordered;
  }
  const auto rank = [](uint64_t bits) {
    const auto magnitude = static_cast<int64_t>(bits & ~kRealSign);
    return (bits & kRealSign) != 0 ? -magnitude : magnitude;
  };
  return OrderOfIntegers(rank(left), rank(right));
}

}  // namespace weft::filter
