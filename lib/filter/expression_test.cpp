#include "filter/expression.h"

#include <gmock/gmock.h>

namespace weft::filter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> Mistake(const std::string& source) {
  const auto parsed = Expression::Parse(source);
  return parsed ? std::vector<std::string>{"accepted"} : parsed.error().Lines(source);
}

TEST(Expression, PointsAtTheMistake) {
  EXPECT_THAT(Mistake("a.b = 4"), ElementsAre("write == to compare", "  a.b = 4", "      ^"));
  EXPECT_THAT(Mistake("a < \"x\""), ElementsAre(HasSubstr("== or !="), "  a < \"x\"", "      ^~~"));
  EXPECT_THAT(Mistake("a &&"), ElementsAre(HasSubstr("ends here"), "  a &&", "      ^"));
}

TEST(Expression, CaretAllowsForEscapesAndWideCharacters) {
  EXPECT_THAT(Mistake("é ==\n\"日\" ?"),
              ElementsAre("expected an operator", "  é ==\\n\"日\" ?", "             ^"));
}

TEST(Expression, ShowsOnlyPartOfALongFilter) {
  const auto lines = Mistake(std::string(500, 'a') + " + " + std::string(500, 'b'));
  EXPECT_LT(lines[1].size(), 100u);
  EXPECT_EQ(lines[1].find('+'), lines[2].find('^'));
}

TEST(Expression, NamesTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {" ", "empty"},
      {"a + 1 == 2", "no arithmetic"},
      {"(a", "never closed"},
      {"a)", "closes nothing"},
      {"f(1)", "no calls"},
      {"a and b", "&&"},
      {"a[-1]", "constant index"},
      {"a[b]", "constant index"},
      {"a[1", "expected ]"},
      {"a.", "member"},
      {"09", "octal"},
      {"0x", "not a number"},
      {"5ms", "not a number"},
      {"1e", "not a number"},
      {"18446744073709551616", "64 bits"},
      {"a == \"x", "no closing"},
      {"a == \"x\\", "no closing"},
      {R"(a == "\q")", "unknown escape"},
      {"a /* b", "no end"},
      {"\"x\"", "only be compared"},
      {"!\"x\"", "only be compared"},
      {"1 == \"x\"", "only be compared"},
      {"\"a*\" == \"*b\"", "two patterns"},
      {"a & -1.5", "needs integers"},
      {"~1.0", "needs integers"},
      {"$foo.x", "$ctx.NAME"},
      {"$app.x", "colon"},
  };
  for (const auto& [source, cause] : cases) EXPECT_THAT(Mistake(source)[0], HasSubstr(cause));
}

TEST(Expression, HasLimits) {
  EXPECT_EQ(Mistake(std::string(64, '(') + "a" + std::string(64, ')'))[0], "accepted");
  EXPECT_THAT(Mistake(std::string(60000, '('))[0], HasSubstr("nested more than 64"));
  EXPECT_THAT(Mistake(std::string(60000, '!') + "a")[0], HasSubstr("nested more than 64"));
  EXPECT_THAT(Mistake(std::string(70000, 'a'))[0], HasSubstr("longer than 65535"));
}

}  // namespace
}  // namespace weft::filter
