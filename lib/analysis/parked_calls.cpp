#include "analysis/parked_calls.h"

#include "analysis/call_stack.h"

namespace weft::analysis {
namespace {

constexpr size_t kMaxCoroutines = 200'000;
constexpr size_t kMaxStrandCalls = 200'000;

}  // namespace

Strand::Strand(std::span<const Call> ended) : calls(ended.begin(), ended.end()) {
  for (const Call& call : ended)
    bytes.insert(bytes.end(), call.arguments.begin(), call.arguments.end());
  const uint8_t* next = bytes.data();
  for (Call& call : calls) {
    call.arguments = {next, call.arguments.size()};
    next += call.arguments.size();
  }
}

void ParkedCalls::ParkCoroutine(uint64_t address, const Call& call) {
  if (coroutines_.size() >= kMaxCoroutines) coroutines_.erase(coroutines_.begin());
  coroutines_.insert_or_assign(address, Strand({&call, 1}));
}

std::optional<Strand> ParkedCalls::TakeCoroutine(uint64_t address) {
  auto node = coroutines_.extract(address);
  if (!node) return std::nullopt;
  return std::move(node.mapped());
}

void ParkedCalls::Park(Strand strand) {
  const uint32_t outermost = strand.calls.front().frame;
  while (const Strand* old = Around(strand.calls.back().frame)) {
    if (Above(old->calls.back().frame, outermost) > 0) break;
    Take(*old);
  }
  while (!strands_.empty() && strand_calls_ + strand.calls.size() > kMaxStrandCalls) {
    Take(strands_.begin()->second);
  }
  if (const auto same = strands_.find(outermost); same != strands_.end()) Take(same->second);
  strand_calls_ += strand.calls.size();
  strands_.emplace(outermost, std::move(strand));
}

const Strand* ParkedCalls::Around(uint32_t frame) const {
  if (strands_.empty()) return nullptr;
  auto found = strands_.lower_bound(frame);
  if (found == strands_.end()) found = strands_.begin();  // Frames wrap around.
  return Above(found->first, frame) >= 0 ? &found->second : nullptr;
}

Strand ParkedCalls::Take(const Strand& strand) {
  strand_calls_ -= strand.calls.size();
  return std::move(strands_.extract(strand.calls.front().frame).mapped());
}

}  // namespace weft::analysis
