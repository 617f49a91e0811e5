#include "analysis/trace_time.h"

#include <gtest/gtest.h>

namespace weft::analysis {
namespace {

constexpr uint64_t kSecond = 1'000'000'000;
// Starts at 2026-03-01T14:05:00Z.
const Catalog kCatalog{.start_time = 100 * kSecond,
                       .end_time = 160 * kSecond,
                       .epoch_offset = (1'772'373'900 - 100) * int64_t{kSecond}};

TEST(TraceTime, IsRelativeToEitherEndOrAbsolute) {
  EXPECT_EQ(FormatWallTime(kCatalog.start_time + 5, kCatalog), "2026-03-01T14:05:00.000000005Z");
  for (const char* text : {"50.5s", "+9500ms", "2026-03-01T14:05:09.5Z", "14:05:09,5Z",
                           "2026-03-01 15:35:09.500+01:30", "20260301T060509.5-0800"}) {
    EXPECT_EQ(ParseTraceTime(text, kCatalog).value_or(0), 109'500'000'000) << text;
  }
  EXPECT_EQ(ParseTraceTime("1h", kCatalog).value(), 0);
  EXPECT_EQ(ParseTraceTime("1999-01-01", kCatalog).value(), 0);
}

TEST(TraceTime, RefusesWhatIsNoTime) {
  for (const char* text :
       {"5", "+5", "-2s", "soon", "2026-02-30", "2026-03-01T25:00", "14:05Zulu"}) {
    EXPECT_FALSE(ParseTraceTime(text, kCatalog)) << text;
  }
}

}  // namespace
}  // namespace weft::analysis
