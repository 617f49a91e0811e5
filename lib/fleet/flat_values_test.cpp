#include "fleet/flat_values.h"

#include <gtest/gtest.h>

#include "ctf/trace_fixture.h"

namespace weft::fleet {
namespace {

using ctf::Raw;
using enum ValueKind;
using namespace std::string_literals;

const ValueType kInt{.kind = kInteger, .size = 4, .is_signed = true};

std::string Flat(std::vector<Field> fields, const std::string& body) {
  std::string out;
  FlatWriter().Append(out, {.fields = std::move(fields)},
                      {reinterpret_cast<const uint8_t*>(body.data()), body.size()});
  return out;
}

TEST(FlatValues, NoFields) { EXPECT_EQ(Flat({}, ""), "{}"); }

TEST(FlatValues, PathsAreKeys) {
  const ValueType pair{.kind = kStruct,
                       .members = {{"x", "", kInt}, {"y", "", {.kind = kFloat, .size = 4}}}};
  const ValueType pointer{.kind = kPointer, .members = {{"", "", pair}}};
  const ValueType list{.kind = kList, .members = {{"", "", kInt}}};
  EXPECT_EQ(Flat({{"p", "", pointer}, {"v", "", list}}, "\0"s + Raw(uint64_t{64}) + "\1" + Raw(-1) +
                                                            Raw(2.5f) + Raw(uint64_t{9}) +
                                                            Raw(uint16_t{1}) + Raw(7)),
            R"({"p@":64,"p.x":-1,"p.y":2.5,"v#":9,"v[0]":7})");
}

TEST(FlatValues, TextCannotPassForAKey) {
  EXPECT_EQ(Flat({{"s", "", {.kind = kText}}}, "\0\",\"n\":1\n\\\xff\0"s),
            R"({"s":"\",\"n\":1\u000a\\)"
            "\xff\"}");
}

TEST(FlatValues, MarksHaveKeysOfTheirOwn) {
  const auto mark = [](uint16_t number, Mark state, uint64_t detail) {
    return Raw(number) + Raw(state) + Raw(detail);
  };
  EXPECT_EQ(Flat({{"a", "", {.kind = kText}}, {"b", "", {.kind = kText}}},
                 "\2" + mark(0, Mark::kCut, 500) + mark(1, Mark::kNull, 0) + "ab\0\0"s),
            R"({"a":"ab","a#":500,"b?":"null"})");
}

}  // namespace
}  // namespace weft::fleet
