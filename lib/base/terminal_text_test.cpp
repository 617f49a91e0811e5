#include "base/terminal_text.h"

#include <gtest/gtest.h>

namespace weft {
namespace {

TEST(Printable, KeepsValidText) { EXPECT_EQ(Printable("größe 日本 \"x\""), "größe 日本 \"x\""); }

TEST(Printable, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(Printable("\x1b[2J\n"), "\\x1b[2J\\n");
  EXPECT_EQ(Printable("\xc2\x9b"), "\\xc2\\x9b");
}

TEST(Printable, EscapesInvalidUtf8) {
  EXPECT_EQ(Printable("\xff\xc0\x80\xe6\x97"), "\\xff\\xc0\\x80\\xe6\\x97");
  EXPECT_EQ(Printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");
}

TEST(Printable, Quotes) {
  std::string out;
  AppendPrintable(out, "a\"b\\", true);
  EXPECT_EQ(out, R"("a\"b\\")");
}

}  // namespace
}  // namespace weft
