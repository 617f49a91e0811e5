#include "probes/wide_floats.h"

#include <bit>
#include <cmath>

namespace weft::probes {
namespace {

constexpr int kWideBias = 16383;

// Both wide formats have a sign, 15 bits of exponent and here 64 of significand, leading bit
// included.
double WideToDouble(uint16_t sign_and_exponent, uint64_t significand) {
  const int exponent = sign_and_exponent & 0x7fff;
  double magnitude = std::ldexp(static_cast<double>(significand), exponent - kWideBias - 63);
  if (exponent == 0x7fff) magnitude = significand << 1 == 0 ? INFINITY : NAN;
  return (sign_and_exponent & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace

float HalfToFloat(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  float magnitude = exponent == 0 ? std::ldexp(static_cast<float>(fraction), -24)
                                  : std::ldexp(static_cast<float>(fraction + 1024), exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

float BfloatToFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

double X87ToDouble(uint64_t low, uint16_t high) { return WideToDouble(high, low); }

double QuadToDouble(uint64_t low, uint64_t high) {
  // The last bit stands for all that are cut off, so that the result is rounded only once.
  const uint64_t significand =
      uint64_t{1} << 63 | (high << 16 >> 1) | low >> 49 | (low << 15 != 0 ? 1 : 0);
  return WideToDouble(high >> 48, significand);
}

}  // namespace weft::probes
