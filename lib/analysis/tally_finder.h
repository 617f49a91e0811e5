#pragma once

#include <cstdint>
#include <vector>

namespace weft::analysis {

// Readers keep a tally of each open call's callees, by function. A thread's tallies share one
// vector, where those of its innermost call come last. This finds one among them, mostly at the
// first try, by remembering where each key was.
class TallyFinder {
 public:
  explicit TallyFinder(size_t key_count) : hints_(key_count) {}

  // The tally of `key` at or after `start`, which is added if there is none.
  template <typename Tally>
  Tally& FindOrAdd(std::vector<Tally>& tallies, size_t start, uint32_t key) {
    uint32_t& hint = hints_[key];
    if (hint >= start && hint < tallies.size() && tallies[hint].key == key) return tallies[hint];
    size_t index = start;
    while (index < tallies.size() && tallies[index].key != key) ++index;
    if (index == tallies.size()) tallies.emplace_back().key = key;
    hint = index;
    return tallies[index];
  }

 private:
  std::vector<uint32_t> hints_;
};

}  // namespace weft::analysis
