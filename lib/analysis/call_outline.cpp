#include "analysis/call_outline.h"

#include <algorithm>

namespace weft::analysis {
namespace {

constexpr uint32_t kThrowsShown = 3;
// A call stands out from its like if it takes this many times their mean, and is worth a look.
constexpr uint64_t kOutlierFactor = 10;
constexpr uint64_t kLeastOutlier = 100'000;

Bytes BytesOf(const OutlineLine& line) {
  return {reinterpret_cast<const uint8_t*>(&line), sizeof line};
}

}  // namespace

CallOutline::CallOutline(const Catalog& catalog, OutlineOptions options, SpillFile& spill)
    : options_(std::move(options)),
      spill_(spill),
      class_count_(catalog.classes.size()),
      finder_(2 * class_count_),
      was_shown_(2 * class_count_),
      losses_(catalog.processes.size()) {}

CallOutline::ThreadState& CallOutline::StateOf(const Thread& thread) {
  while (thread.index >= threads_.size()) threads_.push_back({{.log = SpillLog(spill_)}});
  ThreadState& state = threads_[thread.index];
  if (state.thread.first_time == 0) [[unlikely]] {
    state.thread = thread;
    state.noted = LossesOf(thread.process);
    state.since =
        thread.index < options_.thread_since.size() ? options_.thread_since[thread.index] : 0;
  }
  return state;
}

void CallOutline::OnGap(const Gap& gap) {
  Losses& losses = gap.process < losses_.size() ? losses_[gap.process] : losses_of_all_;
  losses = {losses.gaps + 1, losses.events + gap.lost, std::max(losses.last_time, gap.end_time)};
}

CallOutline::Losses CallOutline::LossesOf(uint32_t process) const {
  const Losses& own = losses_[process];
  return {own.gaps + losses_of_all_.gaps, own.events + losses_of_all_.events,
          std::max(own.last_time, losses_of_all_.last_time)};
}

// Adds a line for the gaps since the thread's last line.
void CallOutline::NoteLosses(ThreadState& state) {
  const Losses losses = LossesOf(state.thread.process);
  if (losses.gaps == state.noted.gaps) return;
  if (losses.last_time >= state.since) {
    AddLeaf(state, {.count = losses.events - state.noted.events, .kind = OutlineLine::Kind::kGap},
            {});
    state.levels.back().has_news = true;
  }
  state.noted = losses;
}

void CallOutline::AddLeaf(ThreadState& state, OutlineLine line, Bytes arguments) {
  state.levels.back().last_child = state.log.size();
  line.arguments_size = arguments.size();
  line.result_offset = state.log.size() + sizeof line + arguments.size();
  std::ranges::copy(arguments,
                    StoreUnchecked(state.log.Extend(sizeof line + arguments.size()), line));
}

void CallOutline::OnBegin(const Thread& thread, std::span<const Call> stack, const Event*) {
  const Call& call = stack.back();
  ThreadState& state = StateOf(thread);
  const bool in_subtree = state.levels.back().in_subtree;
  if (!call.selected && !in_subtree) return;
  if (!options_.has_filter && state.levels.size() > options_.max_depth) return;
  NoteLosses(state);
  state.levels.push_back(
      {.offset = state.log.size(),
       .stack_depth = stack.size(),
       .tally_start = state.tallies.size(),
       .in_subtree = in_subtree || (options_.subtrees && call.is_selected_by_entry())});
  state.log.Extend(sizeof(OutlineLine) + call.arguments.size());
}

void CallOutline::OnEnd(const Thread& thread, std::span<const Call> stack) {
  const Call& call = stack.back();
  ThreadState& state = threads_[thread.index];
  if (state.levels.back().stack_depth != stack.size()) return;
  if (call.has_entry()) NoteLosses(state);
  const Level level = state.levels.back();
  state.levels.pop_back();
  Level& parent = state.levels.back();
  SpillLog& log = state.log;
  const uint64_t arguments_offset = level.offset + sizeof(OutlineLine);
  const bool is_shown = call.selected || parent.in_subtree;
  if (call.duration() < options_.min_duration || call.end < state.since ||
      (!is_shown && log.size() == arguments_offset + call.arguments.size())) {
    state.tallies.resize(level.tally_start);
    return log.Truncate(level.offset);
  }

  CloseFolds(state, level.tally_start);
  OutlineLine line{.facts = CallFacts(call)};
  if (Tally* tally =
          is_shown ? Folding(state, call.function, line.facts, level.has_news) : nullptr) {
    log.Truncate(level.offset);
    return Fold(state, *tally, line.facts);
  }
  const Bytes result = is_shown && call.exit != nullptr ? call.exit->body() : Bytes();
  line.result_offset = log.size();
  line.last_child = level.last_child;
  line.arguments_size = call.arguments.size();
  line.result_size = result.size();
  line.kind = is_shown ? OutlineLine::Kind::kCall : OutlineLine::Kind::kPassed;
  log.Overwrite(level.offset, BytesOf(line));
  log.Overwrite(arguments_offset, call.arguments);
  std::ranges::copy(result, log.Extend(result.size()));
  parent.last_child = is_shown ? level.offset : level.last_child;
  parent.has_news = parent.has_news || level.has_news;
}

void CallOutline::OnPlainEvent(const Thread& thread, std::span<const Call>, const Event& event) {
  ThreadState& state = StateOf(thread);
  if (event.time < state.since || (options_.min_duration > 0 && state.levels.size() == 1) ||
      (!options_.has_filter && state.levels.size() > options_.max_depth)) {
    return;
  }
  NoteLosses(state);
  OutlineLine line{.kind = OutlineLine::Kind::kEvent};
  line.facts.begin = event.time;
  line.facts.entry_class = event.class_index;
  if (Tally* tally = Folding(state, class_count_ + event.class_index, line.facts, false)) {
    return Fold(state, *tally, line.facts);
  }
  AddLeaf(state, line, event.body());
}

CallOutline::Tally* CallOutline::Folding(ThreadState& state, uint32_t key, const CallFacts& facts,
                                         bool has_news) {
  if (options_.fold_after == UINT64_MAX) return nullptr;
  Level& level = state.levels.back();
  if (!was_shown_[key]) {
    was_shown_[key] = true;
    level.has_news = true;
  }
  Tally& tally = finder_.FindOrAdd(state.tallies, level.tally_start, key);
  const bool is_outlier = facts.duration >= std::max(kLeastOutlier, tally.longest_shown / 2) &&
                          facts.duration / kOutlierFactor * tally.count >= tally.time;
  const bool stands_out = has_news || is_outlier || facts.outcome == Outcome::kUnfinished ||
                          (facts.outcome == Outcome::kThrew && tally.throws++ < kThrowsShown);
  ++tally.count;
  tally.time += facts.duration;
  if (tally.count > options_.fold_after && !stands_out) return &tally;
  tally.longest_shown = std::max(tally.longest_shown, facts.duration);
  return nullptr;
}

void CallOutline::Fold(ThreadState& state, Tally& tally, const CallFacts& facts) {
  if (tally.folded++ == 0) {
    tally.fold_offset = state.log.size();
    AddLeaf(state, {}, {});
  }
  tally.folded_time += facts.duration;
  tally.folded_self += facts.self;
  tally.folded_max = std::max(tally.folded_max, facts.duration);
  tally.has_lower_bound = tally.has_lower_bound || facts.is_lower_bound;
  tally.spans_gap = tally.spans_gap || facts.spans_gap;
}

void CallOutline::CloseFolds(ThreadState& state, size_t tally_start) {
  for (const Tally& tally : std::span(state.tallies).subspan(tally_start)) {
    if (tally.folded == 0) continue;
    const bool are_calls = tally.key < class_count_;
    OutlineLine line{
        .count = tally.folded,
        .max = tally.folded_max,
        .result_offset = tally.fold_offset + sizeof line,
        .kind = are_calls ? OutlineLine::Kind::kFoldedCalls : OutlineLine::Kind::kFoldedEvents};
    (are_calls ? line.facts.function : line.facts.entry_class) = tally.key % class_count_;
    line.facts.duration = tally.folded_time;
    line.facts.self = tally.folded_self;
    line.facts.is_lower_bound = tally.has_lower_bound;
    line.facts.spans_gap = tally.spans_gap;
    state.log.Overwrite(tally.fold_offset, BytesOf(line));
  }
  state.tallies.resize(tally_start);
}

std::vector<CallOutline::ThreadLog> CallOutline::Take() {
  std::vector<ThreadLog> logs;
  for (ThreadState& state : threads_) {
    CloseFolds(state, 0);
    if (state.log.size() > 0) logs.push_back({state.thread, std::move(state.log)});
  }
  std::ranges::sort(logs, {}, [](const ThreadLog& log) {
    return std::pair(log.thread.process, log.thread.index);
  });
  return logs;
}

// A call's tag is how many of it and its callers are shown.
void TailFinder::OnBegin(const Thread&, std::span<const Call> stack, const Event*) {
  const Call& call = stack.back();
  call.tag =
      (stack.size() > 1 ? stack[stack.size() - 2].tag : 0) + (call.is_selected_by_entry() ? 1 : 0);
}

void TailFinder::OnEnd(const Thread& thread, std::span<const Call> stack) {
  const Call& call = stack.back();
  if (call.selected && call.outcome != Outcome::kUnfinished &&
      call.duration() >= options_.min_duration) {
    Add(thread, stack.first(stack.size() - 1), call.end);
  }
}

void TailFinder::OnPlainEvent(const Thread& thread, std::span<const Call> stack,
                              const Event& event) {
  if (options_.min_duration == 0) Add(thread, stack, event.time);
}

void TailFinder::Add(const Thread& thread, std::span<const Call> callers, uint64_t time) {
  if (!callers.empty() && callers.back().tag >= options_.max_depth) return;
  if (thread.index >= rings_.size()) rings_.resize(thread.index + 1);
  Ring& ring = rings_[thread.index];
  if (ring.times.size() < count_) return ring.times.push_back(time);
  ring.times[ring.oldest] = time;
  if (++ring.oldest == count_) ring.oldest = 0;
}

std::vector<uint64_t> TailFinder::Times() const {
  std::vector<uint64_t> times;
  times.reserve(rings_.size());
  for (const Ring& ring : rings_) {
    times.push_back(ring.times.size() < count_ ? 0 : ring.times[ring.oldest]);
  }
  return times;
}

}  // namespace weft::analysis
