#include "base/glob.h"

#include <gtest/gtest.h>

namespace weft {
namespace {

TEST(Glob, StarMatchesAnyRun) {
  EXPECT_TRUE(GlobMatches("*", ""));
  EXPECT_TRUE(GlobMatches("Store::*", "Store::get"));
  EXPECT_TRUE(GlobMatches("*a*b", "xaybzb"));
  EXPECT_FALSE(GlobMatches("*a*b", "xaybz"));
  EXPECT_FALSE(GlobMatches("get", "getter"));
}

TEST(Glob, OnlyStarAndBackslashAreSpecial) {
  EXPECT_TRUE(GlobMatches("operator\\*", "operator*"));
  EXPECT_FALSE(GlobMatches("operator\\*", "operator+"));
  EXPECT_TRUE(GlobMatches("operator[]", "operator[]"));
  EXPECT_TRUE(GlobMatches("a\\\\*", "a\\b"));
}

}  // namespace
}  // namespace weft
