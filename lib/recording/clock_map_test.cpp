#include "recording/clock_map.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>
#include <random>

namespace weft::recording {
namespace {

uint64_t Convert(ClockMap& map, uint64_t ticks) { return map.Find(ticks).value().ToNanos(ticks); }

RC_GTEST_PROP(ClockMap, NeverFallsAndNeverChangesItsMind, (uint32_t seed)) {
  std::mt19937_64 random(seed);
  const uint64_t start = random() >> 2;
  uint64_t now = start;
  // A 2.6 GHz counter, sampled with up to 40 ns of error.
  const auto truth = [&](uint64_t ticks) { return 1000 + (ticks - start) * 10 / 26; };
  ClockMap map(abi::Clock::kCycleCounter,
               [&] { return ClockMap::Sample{++now, truth(now) + random() % 40}; });

  std::map<uint64_t, uint64_t> converted;
  for (int i = 0; i < 300; ++i) {
    now += 1 + (random() >> (30 + random() % 34));
    if (random() % 3 == 0) map.TakeSample();
    const uint64_t ticks = start + 1 + random() % (now - start);
    converted[ticks] = Convert(map, ticks);
  }
  uint64_t last = 0;
  for (const auto& [ticks, nanos] : converted) {
    RC_ASSERT(Convert(map, ticks) == nanos);
    RC_ASSERT(nanos >= last);
    RC_ASSERT(nanos + 50 >= truth(ticks) && nanos <= truth(ticks) + 50);
    last = nanos;
  }
}

TEST(ClockMap, RefusesTimesFromOutsideTheRecording) {
  uint64_t now = 1'000'000'000;
  ClockMap map(abi::Clock::kMonotonic, [&] { return ClockMap::Sample{now, now}; });
  now += 500;
  EXPECT_EQ(Convert(map, now - 200), now - 200);
  EXPECT_FALSE(map.Find(7));
  EXPECT_FALSE(map.Find(2 * now));
}

TEST(ClockMap, KeepsOrderWhenOnlyOneClockRunsThroughASuspend) {
  constexpr uint64_t kDay = 86'400'000'000'000;
  for (const ClockMap::Sample jump : {ClockMap::Sample{3 * kDay, 10}, {30, kDay}}) {
    // Near the end of what the counter is used for.
    ClockMap::Sample now{abi::kMonotonicTag / 2, 5000};
    ClockMap map(abi::Clock::kCycleCounter, [&] { return now; });
    uint64_t last = 0;
    for (const ClockMap::Sample step : {ClockMap::Sample{3000, 1000}, jump, {3000, 1000}}) {
      now = {now.ticks + step.ticks, now.nanos + step.nanos};
      map.TakeSample();
      const uint64_t nanos = Convert(map, now.ticks - 3);
      EXPECT_GE(nanos, std::max(last, now.nanos - step.nanos));
      EXPECT_LE(last = nanos, now.nanos);
    }
    EXPECT_NEAR(Convert(map, now.ticks - 1500), now.nanos - 500, 1);
  }
}

TEST(ClockMap, GoesOnAfterTheCounterRestarts) {
  ClockMap::Sample now{9'000'000'000, 5000};
  ClockMap map(abi::Clock::kCycleCounter, [&] { return now; });
  now = {2000, 6000};
  map.TakeSample();
  EXPECT_EQ(Convert(map, 1000), 5500U);
}

TEST(ClockMap, TakesAnEmulatedProcessAtItsWord) {
  ClockMap map;
  const uint64_t now = MonotonicNow();
  EXPECT_EQ(Convert(map, now | abi::kMonotonicTag), now);
  EXPECT_FALSE(map.Find(abi::kMonotonicTag));
  EXPECT_FALSE(map.Find(UINT64_MAX));
}

}  // namespace
}  // namespace weft::recording
