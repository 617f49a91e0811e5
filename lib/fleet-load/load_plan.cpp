#include "fleet-load/load_plan.h"

#include <algorithm>

namespace weft::fleet {
namespace {

using Files = std::span<ChunkFile* const>;

// Whether each load from `next` on can be made again, for as long as each went on from the last.
bool CanRepeat(const LoadChain& chain, LoadChain::const_iterator next, uint64_t previous,
               Files files) {
  auto file = files.begin();
  for (; next != chain.end() && next->second.follows == previous; ++next) {
    previous = next->second.chunk;
    file =
        std::find_if(file, files.end(), [&](const ChunkFile* f) { return f->chunk == previous; });
    if (file == files.end()) return false;
  }
  return true;
}

// The last load before `place`, if it reaches the chunk's start.
Load* LoadBefore(LoadChain& chain, uint64_t place, const ChunkFile& file) {
  const auto next = chain.lower_bound(place);
  if (next == chain.begin()) return nullptr;
  Load& before = std::prev(next)->second;
  return before.finish_clock >= file.start_clock ? &before : nullptr;
}

void PlanSnapshot(const ChunkFile& file, Files files, LoadChain& chain, LoadPlan& plan) {
  Window& window = plan.window.emplace(Window{file.start_clock, file.finish_clock});
  // A later one gives way by being loaded again. If it cannot be, it keeps its time.
  auto later = chain.lower_bound(window.until);
  if (later != chain.end() && &later->second == plan.stored) ++later;
  if (later != chain.end() && later->second.start_clock <= window.until &&
      !CanRepeat(chain, later, later->second.follows, files)) {
    window.until = std::max<uint64_t>(later->second.start_clock, 1) - 1;
  }
  if (plan.stored != nullptr) {
    // It must not grow across a load that has taken the time after it.
    const auto next = chain.upper_bound(plan.stored->finish_clock);
    if (next != chain.end() && next->first <= window.until) window.until = 0;
    window = {plan.stored->start_clock, std::max(window.until, plan.stored->finish_clock)};
  }
  plan.before = LoadBefore(
      chain, plan.stored != nullptr ? plan.stored->finish_clock : window.until + 1, file);
  if (plan.before != nullptr) window.since = std::max(window.since, plan.before->finish_clock + 1);
  plan.follows_a_snapshot =
      std::any_of(chain.begin(), chain.lower_bound(window.since),
                  [](const auto& earlier) { return earlier.second.events > 0; });
}

}  // namespace

const Load* FindLoad(const LoadChain& chain, const ChunkFile& file) {
  // A snapshot's load finishes early if it has had to leave time to a later one.
  const auto first = chain.lower_bound(file.start_clock);
  for (auto next = chain.upper_bound(PlaceOf(file, file.is_snapshot)); next != first;) {
    if ((--next)->second.chunk == file.chunk) return &next->second;
  }
  return nullptr;
}

LoadPlan PlanLoad(const ChunkFile& file, Files files, LoadChain& chain) {
  LoadPlan plan{.stored = FindLoad(chain, file)};
  if (file.is_snapshot) {
    PlanSnapshot(file, files, chain, plan);
  } else {
    plan.before = LoadBefore(chain, file.start_clock, file);
  }
  plan.is_due = plan.stored == nullptr;
  if (plan.is_due) return plan;

  // Going on from another state would change its own, which loads that remain have taken up.
  const Load& stored = *plan.stored;
  const bool is_offered_more =
      plan.before != nullptr && plan.before->state_hash != stored.follows_hash;
  const bool rejoins =
      is_offered_more &&
      CanRepeat(chain, chain.upper_bound(PlaceOf(stored, file.is_snapshot)), stored.chunk, files);
  if (!rejoins && stored.follows == 0) plan.before = nullptr;
  const bool has_other_ends =
      plan.window
          ? plan.window->since != stored.start_clock || plan.window->until != stored.finish_clock
          : stored.is_whole() && file.finish_clock > stored.finish_clock;
  plan.is_due = rejoins || has_other_ends;
  return plan;
}

bool HasOverlap(const LoadChain& chain, const ChunkFile& file) {
  const auto overlap = [](const auto& earlier, const auto& later) {
    return later.second.start_clock <= earlier.second.finish_clock;
  };
  return std::adjacent_find(chain.lower_bound(file.start_clock), chain.end(), overlap) !=
         chain.end();
}

uint64_t LoadedSince(const LoadChain& chain, const Load& load) {
  uint64_t since = load.start_clock;
  for (auto next = chain.find(load.finish_clock); next != chain.begin();) {
    const Load& earlier = (--next)->second;
    if (!earlier.is_whole() || earlier.finish_clock + 1 < since) break;
    since = earlier.start_clock;
  }
  return since;
}

}  // namespace weft::fleet
