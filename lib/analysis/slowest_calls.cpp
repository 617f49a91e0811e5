#include "analysis/slowest_calls.h"

#include <algorithm>

#include "analysis/function_table.h"

namespace weft::analysis {
namespace {

constexpr uint64_t kShare = 20;  // What takes less than 1/kShare of a call does not explain it.
constexpr size_t kMaxLevels = 32;
constexpr size_t kMaxKeptSize = 1000;  // Above kShare * kMaxLevels, which is what trimming leaves.

// Call::tag holds where the call's tallies start, and the depth of the nearest call around it,
// itself included, that may be among the slowest.
size_t TallyStart(const Call& call) { return call.tag >> 32; }
size_t CandidateDepth(const Call& call) { return call.tag & UINT32_MAX; }

bool IsSlower(const SlowCall& a, const SlowCall& b) {
  return std::tie(b.call->facts.duration, a.call->facts.begin, a.depth) <
         std::tie(a.call->facts.duration, b.call->facts.begin, b.depth);
}

std::shared_ptr<KeptCall> Trimmed(const KeptCall& call, uint64_t least_time, size_t levels) {
  auto copy = std::make_shared<KeptCall>(call);
  std::erase_if(copy->callees, [&](const Callees& c) { return c.time < least_time; });
  copy->size = 1;
  for (Callees& callees : copy->callees) {
    if (!callees.slowest) continue;
    const bool stays = levels > 0 && callees.slowest->facts.duration >= least_time;
    callees.slowest = stays ? Trimmed(*callees.slowest, least_time, levels - 1) : nullptr;
    if (stays) copy->size += callees.slowest->size;
  }
  return copy;
}

std::shared_ptr<const KeptCall> Keep(const Call& call, std::span<const Callees> tallies) {
  auto kept = std::make_shared<KeptCall>();
  kept->facts = CallFacts(call);
  kept->arguments.assign(call.arguments.begin(), call.arguments.end());
  if (call.exit != nullptr) kept->result.assign(call.exit->body().begin(), call.exit->body().end());
  const uint64_t least_time = std::max<uint64_t>(call.duration() / kShare, 1);
  for (const Callees& callees : tallies) {
    if (callees.time < least_time) continue;
    kept->callees.push_back(callees);
    if (callees.slowest) kept->size += callees.slowest->size;
  }
  std::ranges::sort(kept->callees, std::greater(), &Callees::time);
  return kept->size > kMaxKeptSize ? Trimmed(*kept, least_time, kMaxLevels) : kept;
}

}  // namespace

SlowestCalls::SlowestCalls(const Catalog& catalog, size_t count)
    : count_(count),
      threshold_(count == 0 ? UINT64_MAX : 0),
      finder_(catalog.classes.size()),
      calls_and_time_(catalog.classes.size()) {}

void SlowestCalls::OnBegin(const Thread& thread, std::span<const Call> stack, const Event*) {
  if (thread.index >= threads_.size()) [[unlikely]] {
    threads_.resize(thread.index + 1);
  }
  const Call& call = stack.back();
  const size_t candidate = call.selected      ? stack.size()
                           : stack.size() > 1 ? CandidateDepth(stack[stack.size() - 2])
                                              : 0;
  call.tag = uint64_t{threads_[thread.index].tallies.size()} << 32 | candidate;
}

void SlowestCalls::OnEnd(const Thread& thread, std::span<const Call> stack) {
  const Call& call = stack.back();
  ThreadState& state = threads_[thread.index];
  const uint64_t duration = call.duration();
  state.last_end = call.end;
  ++calls_and_time_[call.function].first;
  calls_and_time_[call.function].second += duration;

  // Whichever slow call this one may come to explain, it will be no faster than these.
  const Call* caller = stack.size() > 1 ? &stack[stack.size() - 2] : nullptr;
  const size_t candidate = caller != nullptr ? CandidateDepth(*caller) : 0;
  const bool may_explain = candidate != 0 && duration * kShare >= threshold_ &&
                           duration * kShare >= call.end - stack[candidate - 1].begin;
  const bool is_slow = call.running_time() >= threshold_ && call.selected &&
                       call.outcome != Outcome::kSuspended &&
                       (call.has_entry() || call.running_time() > 0);
  std::shared_ptr<const KeptCall> kept;
  if (may_explain || is_slow) [[unlikely]] {
    kept = Keep(call, std::span(state.tallies).subspan(TallyStart(call)));
    if (is_slow) Consider(thread, stack, kept);
  }
  state.tallies.erase(state.tallies.begin() + TallyStart(call), state.tallies.end());

  if (candidate == 0) return;
  Callees& callees = finder_.FindOrAdd(state.tallies, TallyStart(*caller), call.function);
  ++callees.count;
  callees.time += duration;
  if (may_explain && (!callees.slowest || callees.slowest->facts.duration < duration)) {
    callees.slowest = std::move(kept);
  }
}

void SlowestCalls::Consider(const Thread& thread, std::span<const Call> stack,
                            std::shared_ptr<const KeptCall> kept) {
  const Call& call = stack.back();
  if (call.resumed) {
    auto whole = std::make_shared<KeptCall>(*kept);
    whole->facts.begin = call.first_begin;
    whole->facts.duration = call.running_time();
    whole->facts.self = call.running_self();
    kept = std::move(whole);
    // It was entered here once already, when it seemed to have ended.
    if (call.was_left) {
      std::erase_if(slowest_, [&](const SlowCall& slow) {
        const CallFacts& facts = slow.call->facts;
        return facts.begin == call.first_begin && facts.function == call.function &&
               facts.outcome == Outcome::kLeft;
      });
      std::ranges::make_heap(slowest_, IsSlower);
    }
  }
  SlowCall& slow = slowest_.emplace_back(SlowCall{.call = std::move(kept),
                                                  .earlier_time = call.earlier_time,
                                                  .elapsed = call.end - call.first_begin,
                                                  .thread = thread,
                                                  .depth = stack.size() - 1});
  for (size_t i = slow.depth; i > 0 && slow.callers.size() < SlowCall::kMaxCallers; --i) {
    const Call& open = stack[i - 1];
    KeptCall& caller = slow.callers.emplace_back();
    caller.facts.function = open.function;
    caller.facts.entry_class = open.entry_class;
    caller.arguments.assign(open.arguments.begin(), open.arguments.end());
  }
  std::ranges::push_heap(slowest_, IsSlower);
  if (slowest_.size() > count_) {
    std::ranges::pop_heap(slowest_, IsSlower);
    slowest_.pop_back();
  }
  if (slowest_.size() == count_) threshold_ = slowest_.front().call->facts.duration + 1;
}

std::vector<SlowCall> SlowestCalls::Take() {
  std::ranges::sort(slowest_, IsSlower);
  for (SlowCall& slow : slowest_) {
    const CallFacts& facts = slow.call->facts;
    const uint64_t life = threads_[slow.thread.index].last_end - slow.thread.first_time;
    const auto [calls, time] = calls_and_time_[facts.function];
    slow.is_lifelong = facts.duration >= life - life / 10 && facts.self < facts.duration / 2 &&
                       time / calls >= facts.duration / 4;
    slow.call = Trimmed(*slow.call, (facts.duration - slow.earlier_time) / kShare, kMaxLevels);
  }
  return std::move(slowest_);
}

}  // namespace weft::analysis
