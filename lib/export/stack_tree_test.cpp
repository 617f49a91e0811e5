#include "export/stack_tree.h"

#include <random>

#include <gtest/gtest.h>

namespace weft::exporting {
namespace {

TEST(StackTree, MergesEqualChains) {
  StackTree tree;
  const uint32_t outer = tree.Child(StackTree::kRoot, 7);
  const uint32_t inner = tree.Child(outer, 7);
  EXPECT_NE(outer, inner);
  for (uint32_t function = 100; function < 5000; ++function) tree.Child(outer, function);
  EXPECT_EQ(tree.Child(outer, 7), inner);
  tree.Add(inner, 5);
  tree.Add(outer, 2);
  EXPECT_EQ(tree.Totals()[outer], 7u);
}

TEST(StackTree, PruningKeepsAllTimeAndTheHeaviestChain) {
  StackTree tree;
  std::mt19937 random(1);
  for (int i = 0; i < 20000; ++i) {
    tree.Add(tree.Child(random() % tree.nodes().size(), random() % 9), random() % 3);
  }
  const auto heavy_chain = [&] { return tree.Child(tree.Child(StackTree::kRoot, 50), 51); };
  tree.Add(heavy_chain(), 1000000);
  const uint64_t whole = tree.Totals()[StackTree::kRoot];

  EXPECT_TRUE(tree.Prune(100));
  EXPECT_EQ(tree.nodes()[heavy_chain()].self, 1000000u);
  EXPECT_EQ(tree.nodes().size(), 101u);
  EXPECT_EQ(tree.Totals()[StackTree::kRoot], whole);
  EXPECT_FALSE(tree.Prune(100));
}

}  // namespace
}  // namespace weft::exporting
