#include <gmock/gmock.h>

#include <random>

#include "functions/signature.h"

namespace weft::functions {
namespace {

std::string Read(std::string_view text) {
  probes::ProbeTable table = std::move(*probes::ProbeTable::Parse({}));
  const Result<Prototype> prototype = ParsePrototype(text, table);
  return prototype ? prototype->signature.Text(prototype->name) : prototype.error().message;
}

TEST(Prototype, TakesDeclarationsAsHeadersHaveThem) {
  for (const char* same :
       {"void *malloc(size_t size)", "unsigned long long f(const char *s, struct stat *out, ...)",
        "void qsort(void *base, int (*compare)(const void *,const void *))", "f(char **argv)",
        "int Store::get(const std::string &key, enum Mode mode) const"}) {
    EXPECT_EQ(Read(same), same);
  }
  EXPECT_EQ(Read("extern  int\tclose (int);\r\n"), "int close(int arg1)");
  EXPECT_EQ(Read("pid_t getpid(void)"), "pid_t getpid()");
  EXPECT_EQ(Read("f(unsigned, unsigned n, const size_t)"),
            "f(unsigned arg1, unsigned n, const size_t arg3)");
}

TEST(Prototype, SaysWhatIsWrong) {
  using testing::HasSubstr;
  EXPECT_THAT(Read("int f(struct point p)"), HasSubstr("the layout of struct point is unknown"));
  EXPECT_THAT(Read("int f(int a"), HasSubstr("parentheses"));
  EXPECT_THAT(Read("int (int a)"), HasSubstr("it has no name"));
  EXPECT_THAT(Read("int f(int a,, int b)"), HasSubstr("a type is missing"));
  EXPECT_THAT(Read("int f(int a, void)"), HasSubstr("cannot be void"));
}

TEST(Prototype, AnyWordsGiveAnAnswer) {
  const char* const kWords[] = {"int ", "f", "(",   ")",      ",",     "*", "&",
                                "[",    "]", "...", "const ", "void ", "<", "x "};
  std::mt19937 random(1);
  for (int i = 0; i < 20000; ++i) {
    std::string text;
    for (unsigned count = random() % 9; count > 0; --count)
      text += kWords[random() % std::size(kWords)];
    EXPECT_NE(Read(i % 2 == 0 ? text : "f(" + text + ")"), "");
  }
}

}  // namespace
}  // namespace weft::functions
