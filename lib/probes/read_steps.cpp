#include "probes/read_steps.h"

#include <algorithm>
#include <numeric>

namespace weft::probes {

uint32_t ReadSteps::Add(abi::ReadKind kind, Location at, bool vouched, uint32_t limit,
                        bool is_text) {
  steps_.push_back({{.kind = kind,
                     .options = static_cast<uint8_t>(vouched ? abi::kVouched : 0),
                     .source = static_cast<uint16_t>(at.source),
                     .pointer_offset = static_cast<uint16_t>(at.offset),
                     .limit = static_cast<uint16_t>(limit),
                     .element_size = 1},
                    at.source == 0 ? 0 : steps_[at.source - 1].level + 1,
                    is_text});
  return steps_.size();
}

void ReadSteps::Use(Location at, uint32_t size) {
  if (at.source == 0) return;
  abi::ReadStep& read = (*this)[at.source];
  if (read.kind == abi::ReadKind::kObject)
    read.limit = std::max<uint32_t>(read.limit, at.offset + size);
}

void ReadSteps::Schedule(EventFormat& format) {
  const auto total = [&] {
    return std::accumulate(
        steps_.begin(), steps_.end(), uint64_t{0},
        [](uint64_t sum, const Step& step) { return sum + abi::StepBytes(step.read); });
  };
  for (uint16_t limit = kMaxWrittenBytes / 2;
       limit >= kMaxElementText && total() > abi::kMaxReadBytes; limit /= 2) {
    for (Step& step : steps_) {
      if (step.is_text) step.read.limit = std::min(step.read.limit, limit);
    }
  }
  std::vector<uint32_t> order(steps_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t i) { return std::pair(steps_[i].level, i); });

  format.source_places.assign(steps_.size() + 1, EventFormat::kNotRead);
  format.source_places[0] = 0;
  uint32_t bytes = 0;
  for (const uint32_t i : order) {
    abi::ReadStep read = steps_[i].read;
    read.source = format.source_places[read.source];
    if (read.limit == 0 || read.source == EventFormat::kNotRead ||
        format.steps.size() == abi::kMaxReadSteps ||
        bytes + abi::StepBytes(read) > abi::kMaxReadBytes) {
      continue;
    }
    bytes += abi::StepBytes(read);
    format.steps.push_back(read);
    format.source_places[i + 1] = format.steps.size();
  }
}

}  // namespace weft::probes
