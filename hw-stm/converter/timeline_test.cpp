#include "converter/timeline.h"

#include <gtest/gtest.h>

namespace weft::stm {
namespace {

constexpr uint64_t kStart = 1'000'000'000;
constexpr uint64_t kTick = 20;
constexpr uint64_t kStep = 100'000;

// One process's stretch has a cut, after which the timestamps' high bits are wrong until a sync.
// Another process's stretch of the same time follows.
TEST(Timeline, WrongHighBitsSpoilNoLaterStretch) {
  for (const int64_t error : {-(1 << 18), -(1 << 16), 1 << 16, 1 << 18}) {
    Timeline timeline;
    uint64_t ordinal = 0;
    const auto stamp_at = [&](uint64_t time, int64_t wrong_by = 0) {
      return Stamp{time / kTick + wrong_by, ++ordinal};
    };
    for (uint64_t step = 0; step < 300; ++step) {
      const uint64_t time = kStart + step * kStep;
      timeline.AddPair(stamp_at(time, step >= 200 && step < 250 ? error : 0), time, 100);
    }
    for (uint64_t step = 150; step < 300; ++step) {
      const uint64_t time = kStart + step * kStep;
      timeline.AddPair(stamp_at(time), time, 100);
      EXPECT_NEAR(timeline.TimeOf(stamp_at(time + 500)), time + 500, 2000) << error << " " << step;
    }
  }
}

TEST(Timeline, JumpDoesNotSqueezeTheEventsAroundIt) {
  constexpr uint64_t kJump = 1 << 24;
  Timeline timeline;
  timeline.AssumeRate(kTick, 1e-4);
  timeline.AddPair({kStart / kTick, 1}, kStart, 0);
  timeline.AddPair({(kStart + kStep) / kTick + kJump, 4}, kStart + kStep, 0);
  EXPECT_EQ(timeline.TimeOf({(kStart + 1000) / kTick, 2}), kStart + 1000);
  EXPECT_EQ(timeline.TimeOf({(kStart + 2000) / kTick + kJump, 3}), kStart + 2000);
}

}  // namespace
}  // namespace weft::stm
