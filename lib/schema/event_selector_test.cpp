#include "schema/event_selector.h"

#include <gtest/gtest.h>

namespace weft {
namespace {

EventClass Entry(const char* subject) {
  return {.provider = "app", .subject = subject, .role = EventRole::kEntry};
}

TEST(EventSelector, AFunctionCanBeNamedInEachForm) {
  for (const char* pattern : {"Store::get", "Store::*", "app:Store::get", "app:Store::get:entry",
                              "app:*", "*:entry", "Store::get:entry", "*"}) {
    EXPECT_TRUE(PatternNamesEvent(pattern, Entry("Store::get"))) << pattern;
  }
  for (const char* pattern : {"get", "app:Store::get:return", "*entry", "app*", "lib:*"}) {
    EXPECT_FALSE(PatternNamesEvent(pattern, Entry("Store::get"))) << pattern;
  }
}

TEST(EventSelector, TemplateArgumentsMayBeLeftOut) {
  EXPECT_TRUE(PatternNamesEvent("Box::get", Entry("Box<Pair<int, char>>::get<2>")));
  EXPECT_TRUE(PatternNamesEvent("Box::operator<<", Entry("Box<int>::operator<<")));
  EXPECT_TRUE(PatternNamesEvent("operator<", Entry("operator< <int>")));
  EXPECT_TRUE(PatternNamesEvent("Box::operator->", Entry("Box<int>::operator->")));
}

TEST(EventSelector, ExclusionWins) {
  const EventSelector selector{{"parse*"}, {"parse_int"}};
  EXPECT_TRUE(selector.Selects(Entry("parse_line")));
  EXPECT_FALSE(selector.Selects(Entry("parse_int")));
  EXPECT_FALSE(selector.Selects(Entry("main")));
}

}  // namespace
}  // namespace weft
