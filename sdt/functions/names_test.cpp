#include "functions/names.h"

#include <gmock/gmock.h>

#include "functions/function_search.h"

namespace weft::functions {
namespace {

TEST(FunctionName, IsAsThePluginHasIt) {
  const std::pair<const char*, const char*> kCases[] = {
      {"malloc", "malloc"},
      {"_ZNK5Store3getB5cxx11Ei", "Store::get"},
      {"_ZN12_GLOBAL__N_14workEv", "work"},
      {"_ZN5StoreD2Ev", "Store::~Store"},
      {"_Z5twiceIPKcET_S2_", "twice<char const*>"},
      {"_ZN3BoxIPFviEE3putEv", "Box<void (*)(int)>::put"},
      {"_ZN1AltERKS_", "A::operator<"},
      {"_ZlsIiEvR1AT_", "operator<< <int>"},
      {"_ZN1AptEv", "A::operator->"},
      {"_ZNK1AcvbEv", "A::operator bool"},
      {"_Znam", "operator new[]"},
      {"_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"},
      {"_ZZNK1A1fEiEN1B1gEv", "A::f::B::g"},
      {"_ZThn8_N1A1fEv", "_ZThn8_N1A1fEv"},
      {"_ZN4shop3putEDB70_", "shop::put"},
  };
  for (const auto& [symbol, name] : kCases) EXPECT_EQ(FunctionName(symbol), name);
}

TEST(SplitSymbol, KnowsWhatOptimisersAppend) {
  using enum SymbolParts::Kind;
  const std::tuple<const char*, const char*, SymbolParts::Kind> kCases[] = {
      {"f.constprop.0.isra.0", "f", kClone},
      {"f.part.0", "f", kPart},
      {"f.isra.0.cold", "f", kCold},
      {"_Z1fv.llvm.123", "_Z1fv", kWhole},
      {"main.work", "main.work", kWhole}};
  for (const auto& [symbol, stem, kind] : kCases) {
    EXPECT_EQ(SplitSymbol(symbol).stem, stem);
    EXPECT_EQ(SplitSymbol(symbol).kind, kind) << symbol;
  }
}

TEST(ShortName, LeavesOutFolderAndVersion) {
  EXPECT_EQ(ShortName("/lib/libc.so.6"), "libc");
  EXPECT_EQ(ShortName("python3.11"), "python3.11");
  EXPECT_EQ(ShortName("./my.sort"), "my.sort");
}

TEST(NearNames, PutsTheNearestFirst) {
  const std::vector<std::string> names = {"malloc_trim", "calloc", "free", "malloc",
                                          "Heap::malloc"};
  EXPECT_THAT(NearNames(names, "maloc"), testing::ElementsAre("malloc", "Heap::malloc"));
  EXPECT_THAT(NearNames(names, "printf"), testing::IsEmpty());
}

}  // namespace
}  // namespace weft::functions
