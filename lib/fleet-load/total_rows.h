// Sums every call, with a row or without, by process, function, build and minute.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "analysis/function_report.h"
#include "fleet-load/batch_sink.h"

namespace weft::fleet {

class TotalRows {
 public:
  explicit TotalRows(BatchSink& sink) : sink_(sink), recent_(sink.names.functions.size()) {}

  // Returns kCounts and kCountsGap, where they apply. Uses the lowest two bits of Call::tag.
  uint8_t Add(uint32_t process, uint32_t build, const analysis::Call& call);
  void Flush();

  uint64_t calls() const { return calls_; }

 private:
  struct Key {
    uint32_t function;
    uint32_t process;
    uint32_t minute;
    uint32_t build;
    auto operator<=>(const Key&) const = default;
  };

  struct Sums {
    analysis::CallTotals totals;
    uint64_t first_start = UINT64_MAX;
    uint64_t last_start = 0;
  };

  using Entry = std::pair<const Key, Sums>;

  void Send(std::span<const Entry* const> entries, std::span<const size_t> ends,
            std::span<const uint64_t> buckets, std::span<const uint64_t> counts);

  BatchSink& sink_;
  std::map<Key, Sums> sums_;
  std::vector<Entry*> recent_;  // By function.
  size_t memory_ = 0;           // Roughly.
  uint64_t calls_ = 0;
};

}  // namespace weft::fleet
