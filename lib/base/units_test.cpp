#include "base/units.h"

#include <gtest/gtest.h>

namespace weft {
namespace {

TEST(Units, SizesReadAsPeopleTypeThem) {
  EXPECT_EQ(ParseSize("4096").value(), 4096U);
  EXPECT_EQ(ParseSize("100M").value(), 100U << 20);
  EXPECT_EQ(ParseSize(" 100 MiB ").value(), 100U << 20);
  EXPECT_EQ(ParseSize("1.5k").value(), 1536U);
  for (const char* bad : {"", "M", "-1", "1Q", "1M2", "99999999999T"}) {
    EXPECT_FALSE(ParseSize(bad)) << bad;
  }
}

TEST(Units, DurationsNeedAUnit) {
  EXPECT_EQ(ParseDuration("5 ms").value(), 5'000'000U);
  EXPECT_EQ(ParseDuration("1m30s").value(), 90'000'000'000U);
  EXPECT_EQ(ParseDuration("1.5h").value(), 5400'000'000'000U);
  EXPECT_EQ(ParseDuration("0").value(), 0U);
  for (const char* bad : {"", "5", "ms", "-1s", "1e9s"}) EXPECT_FALSE(ParseDuration(bad)) << bad;
}

TEST(Units, Formats) {
  EXPECT_EQ(FormatSize(1181116006), "1.1 GiB");
  EXPECT_EQ(FormatDuration(1100), "1.1 us");
  EXPECT_EQ(FormatDuration(14'000), "14 us");
  EXPECT_EQ(FormatDuration(20'120'000), "20.12 ms");
}

}  // namespace
}  // namespace weft
