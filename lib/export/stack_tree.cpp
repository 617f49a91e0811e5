#include "export/stack_tree.h"

#include <algorithm>
#include <functional>

namespace weft::exporting {

void StackTree::Clear() {
  nodes_.assign(1, {});
  slots_.assign(1024, kRoot);
}

uint32_t StackTree::Insert(const Node& node) {
  if (nodes_.size() * 2 > slots_.size()) {
    slots_.assign(slots_.size() * 2, kRoot);
    for (uint32_t i = 1; i < nodes_.size(); ++i) {
      slots_[SlotOf(nodes_[i].parent, nodes_[i].function)] = i;
    }
  }
  slots_[SlotOf(node.parent, node.function)] = nodes_.size();
  nodes_.push_back(node);
  return nodes_.size() - 1;
}

std::vector<uint64_t> StackTree::Totals() const {
  std::vector<uint64_t> totals(nodes_.size());
  for (size_t i = nodes_.size() - 1; i > kRoot; --i) {
    totals[i] += nodes_[i].self;
    totals[nodes_[i].parent] += totals[i];
  }
  totals[kRoot] += nodes_[kRoot].self;
  return totals;
}

bool StackTree::Prune(size_t limit) {
  if (nodes_.size() - 1 <= limit) return false;
  // Among equals the earlier node wins, so a parent never loses to its child.
  const std::vector<uint64_t> totals = Totals();
  std::vector<std::pair<uint64_t, uint32_t>> ranks;
  ranks.reserve(nodes_.size());
  for (uint32_t i = 1; i < nodes_.size(); ++i) ranks.emplace_back(totals[i], ~i);
  std::ranges::nth_element(ranks, ranks.begin() + limit, std::greater());
  const std::pair best_dropped = ranks[limit];

  const std::vector<Node> old = std::move(nodes_);
  Clear();
  nodes_[kRoot] = old[kRoot];
  std::vector<uint32_t> heirs(old.size(), kRoot);
  for (uint32_t i = 1; i < old.size(); ++i) {
    Node node = old[i];
    node.parent = heirs[node.parent];
    if (std::pair(totals[i], ~i) > best_dropped) {
      heirs[i] = Insert(node);
    } else {
      heirs[i] = node.parent;
      nodes_[node.parent].self += node.self;
    }
  }
  return true;
}

}  // namespace weft::exporting
