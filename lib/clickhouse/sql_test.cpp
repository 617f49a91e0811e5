#include "clickhouse/sql.h"

#include <gtest/gtest.h>

#include "clickhouse/native_block.h"

namespace weft::clickhouse {
namespace {

using namespace std::string_view_literals;

TEST(Sql, NoByteEndsALiteral) {
  for (int byte = 0; byte < 256; ++byte) {
    const std::string quoted = Quote(std::string(1, static_cast<char>(byte)));
    const std::string inside = quoted.substr(1, quoted.size() - 2);
    const bool is_itself = inside.size() == 1 && inside[0] == byte && byte != '\'' && byte != '\\';
    EXPECT_TRUE(is_itself || inside == fmt::format("\\x{:02X}", byte)) << byte;
  }
}

TEST(Sql, ReadsRows) {
  Rows rows("18446744073709551615\t00FF41\t-2\n7\t\n");
  ASSERT_TRUE(rows.Next());
  EXPECT_EQ(rows.Number(), UINT64_MAX);
  EXPECT_EQ(rows.Text(),
            "\0\xff"
            "A"sv);
  ASSERT_TRUE(rows.Next());
  EXPECT_EQ(rows.Number(), 7u);
  EXPECT_EQ(rows.Text(), "");
  EXPECT_EQ(rows.Number(), 0u);
  EXPECT_FALSE(rows.Next());
}

TEST(Sql, AnErrorOrACutIsNoRow) {
  EXPECT_TRUE(Rows::IsWellFormed(""));
  EXPECT_FALSE(Rows::IsWellFormed("1\n2"));
  EXPECT_FALSE(Rows::IsWellFormed("1\n2Code: 241. DB::Exception\n"));
}

TEST(Native, WritesColumnByColumn) {
  const Column columns[] = {{"n", "UInt16"}, {"s", "String"}, {"a", "Array(UInt8)"}};
  const uint8_t elements[] = {7, 8, 9};
  std::string out;
  const auto starts = AppendBlock(out, columns, 2, [&](size_t i) {
    return std::tuple(static_cast<uint16_t>(i + 1), "xy"sv.substr(2 * i),
                      std::span(elements).subspan(i, i + 1));
  });
  EXPECT_EQ(out,
            "\3\2\1n\6UInt16\1\0\2\0\1s\6String\2xy\0\1a\14Array(UInt8)"
            "\1\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\7\10\11"sv);
  EXPECT_EQ(starts[0], 11u);
}

}  // namespace
}  // namespace weft::clickhouse
