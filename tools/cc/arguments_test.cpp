#include "cc/arguments.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

namespace weft::cc {
namespace {

TEST(Request, KnowsWhatLinks) {
  for (const Words& words : std::vector<Words>{{"a.c"},
                                               {"-shared", "a.o"},
                                               {"-x", "c", "-"},
                                               {"-xc", "a.h"},
                                               {"-lapp"},
                                               {"-Wl,--whole-archive,a.a"},
                                               {"a.o", "-Xlinker", "-E"},
                                               {"-MD", "-MF", "-c", "a.c"},
                                               {"--", "-c"}}) {
    EXPECT_TRUE(Request::Of(words).links) << testing::PrintToString(words);
  }
  for (const Words& words : std::vector<Words>{{},
                                               {"-v"},
                                               {"-c", "a.c"},
                                               {"a.h", "-o", "a.pch"},
                                               {"-x", "c++-header", "a"},
                                               {"--sysroot", "root", "-print-search-dirs"},
                                               {"-r", "a.o"},
                                               {"-Wl,-z,now,-r", "a.o"},
                                               {"-Xlinker", "--relocatable", "a.o"},
                                               {"-o"}}) {
    EXPECT_FALSE(Request::Of(words).links) << testing::PrintToString(words);
  }
}

TEST(Request, NamesTheTarget) {
  EXPECT_EQ(Request::Of({"a.c"}).target, "");
  EXPECT_EQ(Request::Of({"-m32"}).target, "i386-linux-gnu");
  EXPECT_EQ(Request::Of({"-m32", "-m64"}).target, "");
  EXPECT_EQ(Request::Of({"--target=i686-pc-linux-gnu"}).target, "i386-linux-gnu");
  EXPECT_EQ(Request::Of({"-target", "aarch64-unknown-linux-gnu"}).target, "aarch64-linux-gnu");
}

TEST(ExpandResponseFiles, ReadsThemAsClangDoes) {
  const std::string path = testing::TempDir() + "response" + std::to_string(getpid());
  std::ofstream(path) << "\xef\xbb\xbf-c\r\n'a b.c' \"it's\" x\\ y  \r\n\r\n@" << path;
  EXPECT_THAT(ExpandResponseFiles({"@" + path, "@missing"}),
              testing::ElementsAre("-c", "a b.c", "it's", "x y", "@" + path, "@missing"));
  unlink(path.c_str());
}

}  // namespace
}  // namespace weft::cc
