// Where a function's calls go to several rows, a row counts the time of a recursive call once.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <unordered_map>

#include "analysis/call.h"

namespace weft::analysis {

class RecursionCover {
 public:
  // To be called as each call ends, with kNone if it goes to no row. Returns the part of its time
  // that calls within it have not already given to `row`.
  uint64_t Uncovered(const Thread& thread, std::span<const Call> stack, uint32_t row) {
    const Call& call = stack.back();
    if (call.state.outer_same == 0 && within_.empty()) return call.duration();
    Times times;
    if (auto own = within_.extract({thread.index, stack.size()})) times = std::move(own.mapped());
    const uint64_t covered = row != kNone ? std::exchange(times[row], call.duration()) : 0;
    if (call.state.outer_same != 0 && !times.empty()) {
      Times& outer = within_[{thread.index, call.state.outer_same}];
      if (outer.size() < times.size()) outer.swap(times);
      for (const auto& [other, time] : times) outer[other] += time;
    }
    return call.duration() - covered;
  }

 private:
  using Times = std::unordered_map<uint32_t, uint64_t>;  // By row.
  std::map<std::pair<uint32_t, size_t>, Times> within_;  // By an open call's thread and depth.
};

}  // namespace weft::analysis
