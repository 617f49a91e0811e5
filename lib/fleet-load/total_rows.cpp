#include "fleet-load/total_rows.h"

#include <algorithm>

namespace weft::fleet {
namespace {

constexpr size_t kMaxMemory = 24 << 20;
// A histogram takes up to about the first until it has so many durations, and then the second.
constexpr size_t kSmallEntrySize = 768;
constexpr size_t kLargeEntrySize = 6 << 10;
constexpr uint64_t kLargeEntryCalls = 256;
constexpr size_t kMaxBucketsInBlock = 256 << 10;

}  // namespace

uint8_t TotalRows::Add(uint32_t process, uint32_t build, const analysis::Call& call) {
  if (memory_ > kMaxMemory) Flush();
  const uint64_t start = sink_.names.Wall(call.begin);
  const Key key{call.function, process, static_cast<uint32_t>(start / kMinute * 60), build};
  Entry*& entry = recent_[call.function];
  if (entry == nullptr || entry->first != key) {
    const auto [place, is_new] = sums_.try_emplace(key);
    if (is_new) memory_ += kSmallEntrySize;
    entry = &*place;
  }
  Sums& sums = entry->second;
  sums.first_start = std::min(sums.first_start, start);
  sums.last_start = std::max(sums.last_start, start);
  const uint64_t calls = sums.totals.calls;
  const uint64_t across_gaps = sums.totals.across_gaps;
  analysis::AddCall(sums.totals, call, call.duration() - call.recursive_time);
  const bool counts = sums.totals.calls != calls;
  if (counts && calls == kLargeEntryCalls) memory_ += kLargeEntrySize;
  if (counts && !sink_.is_provisional) ++calls_;
  return (counts ? kCounts : 0) | (sums.totals.across_gaps != across_gaps ? kCountsGap : 0);
}

void TotalRows::Flush() {
  std::vector<const Entry*> entries;
  std::vector<size_t> ends{0};
  std::vector<uint64_t> buckets;
  std::vector<uint64_t> counts;
  for (const Entry& entry : sums_) {
    entries.push_back(&entry);
    for (const auto& bucket : entry.second.totals.durations.Buckets()) {
      buckets.push_back(bucket.low);
      counts.push_back(bucket.count);
    }
    ends.push_back(buckets.size());
    if (buckets.size() < kMaxBucketsInBlock && &entry != &*sums_.rbegin()) continue;
    Send(entries, ends, buckets, counts);
    entries.clear();
    ends.resize(1);
    buckets.clear();
    counts.clear();
  }
  sums_.clear();
  std::ranges::fill(recent_, nullptr);
  memory_ = 0;
}

void TotalRows::Send(std::span<const Entry* const> entries, std::span<const size_t> ends,
                     std::span<const uint64_t> buckets, std::span<const uint64_t> counts) {
  const ChunkNames& names = sink_.names;
  Batch batch{.table = Table::kTotals};
  for (const Entry* entry : entries) {
    batch.Cover(entry->second.first_start, entry->second.last_start);
    batch.minutes.insert(entry->first.minute);
  }
  sink_.Add(std::move(batch), entries.size(), [&](size_t i) {
    const auto& [key, sums] = *entries[i];
    const analysis::CallTotals& t = sums.totals;
    const ProcessInfo& process = names.catalog.processes[key.process];
    const size_t size = ends[i + 1] - ends[i];
    return std::tuple(names.day, uint64_t{0}, std::string_view(names.host),
                      std::string_view(names.builds[key.build]), std::string_view(process.name),
                      names.process_ids[key.process], process.pid, names.function_ids[key.function],
                      names.FunctionName(key.function), key.minute, sums.first_start,
                      sums.last_start, sink_.min_duration, t.calls, t.throws, t.total, t.self,
                      t.sum, t.max, t.lower_bounds, t.without_entry, t.across_gaps,
                      size == 0 ? UINT64_MAX : t.durations.min(), t.durations.max(),
                      buckets.subspan(ends[i], size), counts.subspan(ends[i], size));
  });
}

}  // namespace weft::fleet
