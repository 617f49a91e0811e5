#include "analysis/duration_histogram.h"

#include <random>

#include <gtest/gtest.h>

namespace weft::analysis {
namespace {

TEST(DurationHistogram, PercentilesAreWithinTheStatedAccuracy) {
  std::mt19937_64 random(1);
  for (const size_t count : {1, 2, 100, 511, 512, 513, 20'000}) {
    DurationHistogram histogram;
    std::vector<uint64_t> durations(count);
    for (uint64_t& duration : durations) {
      duration = random();
      duration >>= random() % 64;
      histogram.Add(duration);
    }
    std::ranges::sort(durations);
    for (uint32_t percent = 1; percent <= 100; ++percent) {
      const auto exact = static_cast<double>(durations[(count * percent + 99) / 100 - 1]);
      ASSERT_NEAR(histogram.Percentile(percent), exact, exact < 128 ? 0 : exact * 0.008);
    }
  }
}

}  // namespace
}  // namespace weft::analysis
