#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace weft::analysis {

// Counts durations in buckets that are 1/64 of a power of two wide, so a percentile is within 0.8%
// of the true one, and exact below 128 ns. It takes a few kilobytes at most.
class DurationHistogram {
 public:
  void Add(uint64_t nanos) {
    const uint32_t bucket = BucketOf(nanos);
    if (bucket - first_bucket_ >= counts_.size()) [[unlikely]] {
      AddOutside(bucket);
    } else if (++counts_[bucket - first_bucket_] == 0) [[unlikely]] {
      overflows_.push_back(bucket);
    }
    min_ = std::min(min_, nanos);
    max_ = std::max(max_, nanos);
  }

  // For durations that were counted elsewhere: `count` are in the bucket of `nanos`, and Cover has
  // been or will be given the least and the greatest of all.
  void AddMany(uint64_t nanos, uint64_t count);
  void Cover(uint64_t min, uint64_t max) {
    min_ = std::min(min_, min);
    max_ = std::max(max_, max);
  }

  bool empty() const { return counts_.empty() && few_.empty(); }
  uint64_t min() const { return empty() ? 0 : min_; }
  uint64_t max() const { return max_; }
  // The smallest duration that `percent` of them do not exceed. 0 if there are none.
  uint64_t Percentile(uint32_t percent) const;

  struct Bucket {
    uint64_t low;
    uint64_t high;  // Included.
    uint64_t count;
  };
  // Those that are not empty, in order.
  std::vector<Bucket> Buckets() const;

 private:
  static constexpr uint32_t kFineBits = 6;

  static uint32_t BucketOf(uint64_t nanos) {
    const uint32_t shift = std::bit_width(nanos | uint64_t{1} << kFineBits) - (kFineBits + 1);
    return (shift << kFineBits) + static_cast<uint32_t>(nanos >> shift);
  }

  void AddOutside(uint32_t bucket);
  // Makes `counts_` reach `bucket`, and moves `few_` there.
  void Spread(uint32_t bucket);

  std::vector<uint32_t> counts_;
  uint32_t first_bucket_ = 0;
  uint64_t min_ = UINT64_MAX;
  uint64_t max_ = 0;
  std::vector<uint16_t> few_;        // The bucket of each duration, until there are many.
  std::vector<uint16_t> overflows_;  // A bucket for each 2^32 in it.
};

}  // namespace weft::analysis
