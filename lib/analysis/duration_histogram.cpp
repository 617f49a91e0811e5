#include "analysis/duration_histogram.h"

#include <utility>

namespace weft::analysis {

void DurationHistogram::AddOutside(uint32_t bucket) {
  constexpr size_t kFew = 512;
  few_.push_back(bucket);
  if (!counts_.empty() || few_.size() >= kFew) Spread(bucket);
}

void DurationHistogram::AddMany(uint64_t nanos, uint64_t count) {
  if (count == 0) return;
  const uint32_t bucket = BucketOf(nanos);
  if (bucket - first_bucket_ >= counts_.size()) Spread(bucket);
  count += counts_[bucket - first_bucket_];
  counts_[bucket - first_bucket_] = static_cast<uint32_t>(count);
  overflows_.insert(overflows_.end(), count >> 32, bucket);
}

void DurationHistogram::Spread(uint32_t bucket) {
  uint32_t lowest = bucket;
  uint32_t highest = bucket;
  for (const uint32_t added : few_) {
    lowest = std::min(lowest, added);
    highest = std::max(highest, added);
  }
  if (counts_.empty()) first_bucket_ = lowest;
  const uint32_t first = std::min(first_bucket_, lowest);
  std::vector<uint32_t> counts(std::max<size_t>(first_bucket_ + counts_.size(), highest + 1) -
                               first);
  std::ranges::copy(counts_, counts.begin() + (first_bucket_ - first));
  for (const uint16_t added : std::exchange(few_, {})) ++counts[added - first];
  counts_ = std::move(counts);
  first_bucket_ = first;
}

std::vector<DurationHistogram::Bucket> DurationHistogram::Buckets() const {
  std::vector<Bucket> buckets;
  const auto add = [&](uint32_t bucket, uint64_t count) {
    const uint32_t shift = std::max(bucket >> kFineBits, 1U) - 1;
    const uint64_t low = uint64_t{bucket - (shift << kFineBits)} << shift;
    if (buckets.empty() || buckets.back().low != low) {
      buckets.push_back({low, low + ((uint64_t{1} << shift) - 1), 0});
    }
    buckets.back().count += count;
  };
  std::vector<uint16_t> few = few_;
  std::ranges::sort(few);
  for (const uint16_t bucket : few) add(bucket, 1);
  for (uint32_t i = 0; i < counts_.size(); ++i) {
    const uint64_t overflows = std::ranges::count(overflows_, first_bucket_ + i);
    if (counts_[i] != 0 || overflows != 0) add(first_bucket_ + i, (overflows << 32) + counts_[i]);
  }
  return buckets;
}

uint64_t DurationHistogram::Percentile(uint32_t percent) const {
  const std::vector<Bucket> buckets = Buckets();
  uint64_t total = 0;
  for (const Bucket& bucket : buckets) total += bucket.count;
  const uint64_t rank = (total * percent + 99) / 100;
  if (rank == total) return max_;
  if (rank <= 1) return min_;
  uint64_t passed = 0;
  for (const Bucket& bucket : buckets) {
    passed += bucket.count;
    if (passed >= rank) return std::clamp(bucket.low + (bucket.high - bucket.low) / 2, min_, max_);
  }
  return max_;
}

}  // namespace weft::analysis
