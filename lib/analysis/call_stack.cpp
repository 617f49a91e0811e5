#include "analysis/call_stack.h"

namespace weft::analysis {

void CallStack::Grow(size_t argument_size) {
  if (depth_ == calls_.size()) calls_.resize(depth_ + depth_ / 2 + 8);
  buckets_.resize(kBuckets);
  if (argument_size > bytes_.size() - bytes_used_) {
    bytes_.resize(2 * (bytes_used_ + argument_size));
    for (Call& call : std::span(calls_).first(depth_)) {
      call.arguments = {bytes_.data() + call.state.arguments_offset, call.arguments.size()};
    }
  }
}

void CallStack::StartStack() {
  if (depth_ == 1 || top().state.starts_stack) return;
  top().state.starts_stack = true;
  stack_starts_.push_back(depth_ - 1);
}

bool CallStack::HasCallAmong(std::span<const Call> parked) const {
  const std::span<const Call> innermost = calls().subspan(InnermostStart());
  const auto first_not_above = std::ranges::partition_point(
      innermost, [&](const Call& call) { return Above(call.frame, parked.front().frame) > 0; });
  return first_not_above != innermost.end() && DistanceFrom(parked, first_not_above->frame) == 0;
}

CallStack::Place CallStack::Locate(uint32_t frame, bool shared) const {
  // Nesting of stacks beyond this comes only from fibers whose switches have no probe.
  constexpr size_t kMaxStacksSearched = 16;
  Place place{depth_, kFar};
  size_t end = depth_;
  for (size_t i = 0; end > 0 && i < kMaxStacksSearched; ++i) {
    const size_t start = i < stack_starts_.size() ? stack_starts_[stack_starts_.size() - 1 - i] : 0;
    const int64_t distance = DistanceFrom(calls().subspan(start, end - start), frame);
    if (distance < place.distance) {
      place = {end, distance};
      while (place.depth > start &&
             Above(frame, calls_[place.depth - 1].frame) >= (shared ? 1 : 0)) {
        --place.depth;
      }
    }
    end = start;
  }
  return place;
}

}  // namespace weft::analysis
