#include "analysis/duration_histogram.h"

namespace weft::analysis {

void DurationHistogram::Cover(uint32_t bucket) {
  if (counts_.empty()) first_bucket_ = bucket;
  const uint32_t first = std::min(first_bucket_, bucket);
  std::vector<uint64_t> counts(std::max<size_t>(first_bucket_ + counts_.size(), bucket + 1) -
                               first);
  std::ranges::copy(counts_, counts.begin() + (first_bucket_ - first));
  counts_ = std::move(counts);
  first_bucket_ = first;
}

std::vector<DurationHistogram::Bucket> DurationHistogram::Buckets() const {
  std::vector<Bucket> buckets;
  for (uint32_t i = 0; i < counts_.size(); ++i) {
    if (counts_[i] == 0) continue;
    const uint32_t bucket = first_bucket_ + i;
    const uint32_t shift = std::max(bucket >> kFineBits, 1U) - 1;
    const uint64_t low = uint64_t{bucket - (shift << kFineBits)} << shift;
    buckets.push_back({low, low + ((uint64_t{1} << shift) - 1), counts_[i]});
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
