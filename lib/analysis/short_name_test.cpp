#include "analysis/short_name.h"

#include <gtest/gtest.h>

namespace weft::analysis {
namespace {

TEST(ShortName, GivesUpDetailInSteps) {
  const std::string_view name = "shop::detail::Cache<std::pair<int, long>, Policy<3>>::get";
  EXPECT_EQ(ShortName(name), name);
  EXPECT_EQ(ShortName(name, 55), "shop::detail::Cache<std::pair<…>, Policy<…>>::get");
  EXPECT_EQ(ShortName(name, 40), "shop::detail::Cache<…>::get");
  EXPECT_EQ(ShortName(name, 5), "…::Cache<…>::get");
}

TEST(ShortName, OperatorsAreNotBrackets) {
  EXPECT_EQ(ShortName("Box<long long>::operator<<", 20), "Box<…>::operator<<");
  EXPECT_EQ(ShortName("Box<long long>::operator->", 20), "Box<…>::operator->");
  EXPECT_EQ(ShortName("operator<=><long long>", 20), "operator<=><…>");
}

}  // namespace
}  // namespace weft::analysis
