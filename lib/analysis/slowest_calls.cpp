#include "analysis/slowest_calls.h"

#include <algorithm>

#include "analysis/function_table.h"

namespace weft::analysis {
namespace {

constexpr uint64_t kShare = kExplainingShare;
constexpr size_t kMaxLevels = kMaxExplainingLevels;
constexpr size_t kMaxKeptSize = 1000;  // Above kShare * kMaxLevels, which is what trimming leaves.

// Call::tag holds where the call's tallies start, and a duration: if this call or any around it
// ends up among the slowest, it will have taken at least that long.
constexpr uint64_t kNoCandidate = UINT32_MAX;
size_t TallyStart(const Call& call) { return call.tag >> 32; }
uint64_t LeastCandidate(const Call& call) { return call.tag & UINT32_MAX; }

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

bool IsSlower(const SlowCall& a, const SlowCall& b) {
  return std::tie(b.call->facts.duration, a.call->facts.begin, a.depth) <
         std::tie(a.call->facts.duration, b.call->facts.begin, b.depth);
}

bool IsLifelong(const CallFacts& call, uint64_t thread_life, uint64_t function_mean) {
  return call.duration >= thread_life - thread_life / 10 && call.self < call.duration / 2 &&
         function_mean >= call.duration / 4;
}

SlowestCalls::SlowestCalls(const Catalog& catalog, size_t count, size_t spare, size_t per_function)
    : usual_{count, count == 0 ? UINT64_MAX : 0},
      early_{spare == 0 ? 0 : count + spare},
      finder_(catalog.classes.size()),
      functions_(catalog.classes.size()),
      per_function_(per_function) {}

void SlowestCalls::OnBegin(const Thread& thread, std::span<const Call> stack, const Event*) {
  if (thread.index >= threads_.size()) [[unlikely]] {
    threads_.resize(thread.index + 1);
  }
  const Call& call = stack.back();
  uint64_t least = kNoCandidate;
  if (stack.size() > 1) {
    const Call& caller = stack[stack.size() - 2];
    least = std::max(LeastCandidate(caller), std::min(call.begin - caller.begin, kNoCandidate - 1));
  }
  if (call.selected) {
    // An early call has no threshold of its function's, but is long beside the thread's past.
    const uint64_t own =
        std::min(functions_[call.function].threshold, 8 * (call.begin - thread.first_time));
    least = std::min({least, call.resumed ? 0 : own, kNoCandidate - 1});
  }
  call.tag = uint64_t{threads_[thread.index].tallies.size()} << 32 | least;
}

void SlowestCalls::OnEnd(const Thread& thread, std::span<const Call> stack) {
  const Call& call = stack.back();
  ThreadState& state = threads_[thread.index];
  const uint64_t duration = call.duration();
  state.last_end = call.end;
  FunctionState& function = functions_[call.function];
  ++function.calls;
  function.time += duration;

  const Call* caller = stack.size() > 1 ? &stack[stack.size() - 2] : nullptr;
  const uint64_t least = caller != nullptr ? LeastCandidate(*caller) : kNoCandidate;
  const bool may_explain =
      least != kNoCandidate &&
      (duration + 1) * kShare > std::max({least, usual_.threshold, call.end - caller->begin});
  const uint64_t time = call.running_time();
  const bool is_slow = time >= usual_.threshold && call.selected &&
                       time >= (IsEarly(thread, call) ? early_.threshold : function.threshold) &&
                       call.outcome != Outcome::kSuspended && (call.has_entry() || time > 0);
  std::shared_ptr<const KeptCall> kept;
  if (may_explain || is_slow) [[unlikely]] {
    kept = Keep(call, std::span(state.tallies).subspan(TallyStart(call)));
    if (is_slow) Consider(thread, stack, kept);
  }
  while (state.tallies.size() > TallyStart(call)) state.tallies.pop_back();

  if (least == kNoCandidate) return;
  Callees& callees = finder_.FindOrAdd(state.tallies, TallyStart(*caller), call.function);
  ++callees.count;
  callees.time += duration;
  if (may_explain && (!callees.slowest || callees.slowest->facts.duration < duration)) {
    callees.slowest = std::move(kept);
  }
}

bool SlowestCalls::IsEarly(const Thread& thread, const Call& call) const {
  return early_.size > 0 && IsEarlyIn(thread, call);
}

void SlowestCalls::LimitFunction(uint32_t function) {
  std::vector<SlowCall>& calls = usual_.calls;
  const auto is_other = [&](const SlowCall& slow) { return slow.call->facts.function != function; };
  const size_t first = std::ranges::partition(calls, is_other).begin() - calls.begin();
  if (calls.size() - first >= per_function_) {
    std::sort(calls.begin() + first, calls.end(), IsSlower);
    calls.resize(first + per_function_);
    functions_[function].threshold = calls.back().call->facts.duration + 1;
  }
  std::ranges::make_heap(calls, IsSlower);
}

void SlowestCalls::Consider(const Thread& thread, std::span<const Call> stack,
                            std::shared_ptr<const KeptCall> kept) {
  const Call& call = stack.back();
  Ranking& ranking = IsEarly(thread, call) ? early_ : usual_;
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
  if (&ranking == &usual_ && per_function_ < usual_.size) LimitFunction(call.function);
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
    const FunctionState& function = functions_[facts.function];
    slow.is_lifelong = IsLifelong(facts, life, function.time / function.calls);
    slow.call = Trimmed(*slow.call, (facts.duration - slow.earlier_time) / kShare, kMaxLevels);
  }
  return calls;
}

}  // namespace weft::analysis
