// Self time by chain of callers: the data of a flame graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace weft::exporting {

class StackTree {
 public:
  static constexpr uint32_t kRoot = 0;

  struct Node {
    uint32_t parent = kRoot;  // Comes before its children.
    uint32_t function = 0;
    uint64_t self = 0;
    uint64_t calls = 0;
  };

  StackTree() { Clear(); }

  // Adds the node if it is new.
  uint32_t Child(uint32_t parent, uint32_t function) {
    const uint32_t found = slots_[SlotOf(parent, function)];
    return found != kRoot ? found : Insert({parent, function});
  }

  void Add(uint32_t node, uint64_t self) {
    nodes_[node].self += self;
    ++nodes_[node].calls;
  }

  const std::vector<Node>& nodes() const { return nodes_; }
  // Each node's time with that of all below it.
  std::vector<uint64_t> Totals() const;

  // These renumber the nodes.
  void Clear();
  // Keeps at most `limit` nodes, the heaviest. The time of the others goes to their nearest kept
  // caller. Returns whether any was dropped.
  bool Prune(size_t limit);

 private:
  size_t SlotOf(uint32_t parent, uint32_t function) const {
    const size_t mask = slots_.size() - 1;
    size_t slot = ((uint64_t{parent} << 32 | function) * 0x9e3779b97f4a7c15) >> 40 & mask;
    for (; slots_[slot] != kRoot; slot = (slot + 1) & mask) {
      const Node& node = nodes_[slots_[slot]];
      if (node.parent == parent && node.function == function) break;
    }
    return slot;
  }
  uint32_t Insert(const Node& node);

  std::vector<Node> nodes_;
  std::vector<uint32_t> slots_;  // An open hash table of nodes; kRoot marks a free slot.
};

}  // namespace weft::exporting
