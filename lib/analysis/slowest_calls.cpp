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

SlowestCalls::SlowestCalls(const Catalog& catalog, size_t count, size_t spare)
    : usual_{count, count == 0 ? UINT64_MAX : 0},
      early_{spare == 0 ? 0 : count + spare},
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
  const bool may_explain = candidate != 0 && duration * kShare >= usual_.threshold &&
                           duration * kShare >= call.end - stack[candidate - 1].begin;
  const bool is_slow = call.running_time() >= usual_.threshold && call.selected &&
                       call.outcome != Outcome::kSuspended &&
                       (call.has_entry() || call.running_time() > 0) &&
                       call.running_time() >= RankingFor(thread, call).threshold;
  std::shared_ptr<const KeptCall> kept;
  if (may_explain || is_slow) [[unlikely]] {
    kept = Keep(call, std::span(state.tallies).subspan(TallyStart(call)));
    if (is_slow) Consider(thread, stack, kept);
  }
  while (state.tallies.size() > TallyStart(call)) state.tallies.pop_back();

  if (candidate == 0) return;
  Callees& callees = finder_.FindOrAdd(state.tallies, TallyStart(*caller), call.function);
  ++callees.count;
  callees.time += duration;
  if (may_explain && (!callees.slowest || callees.slowest->facts.duration < duration)) {
    callees.slowest = std::move(kept);
  }
}

SlowestCalls::Ranking& SlowestCalls::RankingFor(const Thread& thread, const Call& call) {
  const bool is_early = call.begin - thread.first_time <= call.duration() / 8;
  return is_early && early_.size > 0 ? early_ : usual_;
}

void SlowestCalls::Consider(const Thread& thread, std::span<const Call> stack,
                            std::shared_ptr<const KeptCall> kept) {
  const Call& call = stack.back();
  Ranking& ranking = RankingFor(thread, call);
  std::vector<SlowCall>& calls = ranking.calls;
  if (call.resumed) {
    auto whole = std::make_shared<KeptCall>(*kept);
    whole->facts.begin = call.first_begin;
    whole->facts.duration = call.running_time();
    whole->facts.self = call.running_self();
    kept = std::move(whole);
    // It was entered here once already, when it seemed to have ended.
    if (call.was_left) {
      std::erase_if(calls, [&](const SlowCall& slow) {
        const CallFacts& facts = slow.call->facts;
        return facts.begin == call.first_begin && facts.function == call.function &&
               facts.outcome == Outcome::kLeft;
      });
      std::ranges::make_heap(calls, IsSlower);
    }
  }
  SlowCall& slow = calls.emplace_back(SlowCall{.call = std::move(kept),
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
  std::ranges::push_heap(calls, IsSlower);
  if (calls.size() > ranking.size) {
    std::ranges::pop_heap(calls, IsSlower);
    calls.pop_back();
  }
  if (calls.size() == ranking.size) ranking.threshold = calls.front().call->facts.duration + 1;
}

std::vector<SlowCall> SlowestCalls::Take() {
  std::vector<SlowCall> calls = std::move(usual_.calls);
  std::ranges::move(early_.calls, std::back_inserter(calls));
  std::ranges::sort(calls, IsSlower);
  for (SlowCall& slow : calls) {
    const CallFacts& facts = slow.call->facts;
    const uint64_t life = threads_[slow.thread.index].last_end - slow.thread.first_time;
    const auto [count, time] = calls_and_time_[facts.function];
    slow.is_lifelong = facts.duration >= life - life / 10 && facts.self < facts.duration / 2 &&
                       time / count >= facts.duration / 4;
    slow.call = Trimmed(*slow.call, (facts.duration - slow.earlier_time) / kShare, kMaxLevels);
  }
  return calls;
}

}  // namespace weft::analysis
