#include "filter-vm/real_bits.h"

#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include <gtest/gtest.h>

namespace weft::filter {
namespace {

uint64_t Bits(double value) { return std::bit_cast<uint64_t>(value); }

TEST(RealBits, ConvertsIntegersAsTheProcessorDoes) {
  std::mt19937_64 random(1);
  std::vector<uint64_t> words = {0, 1, UINT64_MAX, INT64_MAX, kRealSign};
  for (int i = 0; i < 100000; ++i) {
    // Clearing low bits makes ties.
    const uint64_t word = (random() >> random() % 64) & (UINT64_MAX << random() % 12);
    words.insert(words.end(), {word, -word});
  }
  for (const uint64_t word : words) {
    ASSERT_EQ(IntegerToRealBits(word), Bits(static_cast<double>(static_cast<int64_t>(word))));
  }
}

TEST(RealBits, WidensFloatsAsTheProcessorDoes) {
  const auto check = [](uint32_t bits) {
    const double expected = std::bit_cast<float>(bits);
    const uint64_t widened = FloatToRealBits(bits);
    return std::isnan(expected) ? std::isnan(std::bit_cast<double>(widened))
                                : widened == Bits(expected);
  };
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 4099) ASSERT_TRUE(check(bits)) << bits;
  for (const uint32_t bits : {1u, 0x7fffffu, 0x800000u, 0x7f800000u, 0x80000000u, 0xff800000u}) {
    EXPECT_TRUE(check(bits)) << bits;
  }
}

TEST(RealBits, OrdersAsTheProcessorDoes) {
  using Limits = std::numeric_limits<double>;
  std::vector<double> values;
  for (const double value :
       {0.0, Limits::denorm_min(), 1.0, 1.5, Limits::max(), Limits::infinity(), std::nan("")}) {
    values.insert(values.end(), {value, -value});
  }
  for (const double left : values) {
    for (const double right : values) {
      const uint16_t order = OrderOfReals(Bits(left), Bits(right));
      EXPECT_EQ(order == kLess, left < right);
      EXPECT_EQ(order == kEqual, left == right);
      EXPECT_EQ(order == kGreater, left > right);
    }
  }
}

}  // namespace
}  // namespace weft::filter
