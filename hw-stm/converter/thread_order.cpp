#include "converter/thread_order.h"

#include <algorithm>
#include <vector>

namespace weft::stm {
namespace {

constexpr size_t kKeptStretches = 8 << 10;

uint64_t OrdinalOf(const HeldEvent& event) { return event.stamp.ordinal; }

}  // namespace

bool ThreadOrder::IsAmidStretch(Thread thread, std::span<const HeldEvent> events) const {
  for (auto stretch = stretches_.lower_bound({thread, OrdinalOf(events[0])});
       stretch != stretches_.end() && stretch->first.first == thread; ++stretch) {
    const auto event =
        std::ranges::lower_bound(events, stretch->second.first_ordinal, {}, OrdinalOf);
    if (event == events.end()) break;
    if (OrdinalOf(*event) <= stretch->first.second) return true;
  }
  return false;
}

size_t ThreadOrder::FitStretch(Thread thread, std::span<HeldEvent> events) {
  const auto after = stretches_.lower_bound({thread, OrdinalOf(events[0])});
  const bool is_last = after == stretches_.end() || after->first.first != thread;
  const bool is_first = after == stretches_.begin() || std::prev(after)->first.first != thread;

  const uint64_t end = is_last ? UINT64_MAX : after->second.first_ordinal;
  size_t count = 1;
  while (count < events.size() && events[count].previous == OrdinalOf(events[count - 1]) &&
         OrdinalOf(events[count]) < end) {
    ++count;
  }
  events = events.first(count);

  if (!is_last) {
    const uint64_t first_time = after->second.first_time;
    uint64_t latest = first_time - std::min(first_time, end - OrdinalOf(events.back()));
    for (size_t i = count; i > 0 && events[i - 1].time > latest; --i)
      events[i - 1].time = latest > 0 ? latest-- : 0;
  }

  Stretch stretch{OrdinalOf(events[0])};
  uint64_t earliest = stretch.first_ordinal;
  if (!is_first) {
    const auto before = std::prev(after);
    earliest = before->second.last_time + (stretch.first_ordinal - before->first.second);
    if (events[0].previous == before->first.second) {
      earliest = before->second.last_time + 1;
      stretch = before->second;
      stretches_.erase(before);
    }
  }
  for (size_t i = 0; i < count && events[i].time < earliest; ++i) events[i].time = earliest++;

  if (stretch.first_time == 0) stretch.first_time = events[0].time;
  stretch.last_time = events.back().time;
  stretches_.emplace_hint(after, std::pair(thread, OrdinalOf(events.back())), stretch);
  return count;
}

bool ThreadOrder::Fit(uint64_t image, uint32_t tid, std::span<HeldEvent> events) {
  const Thread thread{image, tid};
  if (IsAmidStretch(thread, events)) return false;
  while (!events.empty()) events = events.subspan(FitStretch(thread, events));

  if (stretches_.size() > 2 * kKeptStretches) {
    std::vector<uint64_t> ordinals;
    ordinals.reserve(stretches_.size());
    for (const auto& [key, stretch] : stretches_) ordinals.push_back(key.second);
    const auto oldest_kept = ordinals.end() - kKeptStretches;
    std::ranges::nth_element(ordinals, oldest_kept);
    std::erase_if(stretches_, [&](const auto& one) { return one.first.second < *oldest_kept; });
  }
  return true;
}

}  // namespace weft::stm
