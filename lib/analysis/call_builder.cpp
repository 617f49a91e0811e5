#include "analysis/call_builder.h"

#include <algorithm>

namespace weft::analysis {
namespace {

// A chain of tail calls takes no stack, so it can be endless. Past this depth each call gives its
// place to the next.
constexpr size_t kMaxTailDepth = 10'000;
constexpr int64_t kUsualStackSize = (8 << 20) / 8;
constexpr uint32_t kThreadsBetweenSweeps = 256;

}  // namespace

CallBuilder::CallBuilder(const Catalog& catalog, const Selection& selection, CallVisitor& visitor)
    : catalog_(catalog), selection_(selection), visitor_(visitor) {}

void CallBuilder::Update() {
  processes_.resize(catalog_.processes.size());
  classes_.Update(catalog_.classes, selection_);
}

inline CallBuilder::ThreadState& CallBuilder::StateOf(const Event& event) {
  ThreadState*& recent = recent_threads_[static_cast<uint32_t>(event.tid) % recent_threads_.size()];
  if (recent != nullptr && recent->thread.tid == event.tid &&
      recent->thread.process == event.process) [[likely]] {
    return *recent;
  }
  auto& state = threads_[uint64_t{event.process} << 32 | static_cast<uint32_t>(event.tid)];
  if (!state) {
    state = std::make_unique<ThreadState>();
    state->thread = {thread_count_++, event.process, event.tid, event.time, event.time};
    state->selected = selection_.TakesThread(event.tid);
  }
  recent = state.get();
  return *state;
}

// Keeps memory in step with the threads that are alive, rather than all that ever were.
void CallBuilder::Settle(uint64_t time) {
  const bool releases = thread_count_ >= sweep_at_;
  if (releases) sweep_at_ = thread_count_ + std::max(kThreadsBetweenSweeps, thread_count_ / 16);
  std::erase_if(busy_threads_, [&](ThreadState* state) {
    const uint64_t end = catalog_.processes[state->thread.process].LastTime();
    if (end < time) FinishThread(*state, end);
    state->is_busy = !releases || !state->stack.empty();
    if (!state->is_busy) state->stack.Release();
    return !state->is_busy;
  });
}

void CallBuilder::ForgetIdleThreads() {
  if (threads_.size() < 2 * busy_threads_.size() + kThreadsBetweenSweeps) return;
  std::erase_if(threads_, [](const auto& thread) { return !thread.second->is_busy; });
  recent_threads_ = {};
  sweep_at_ = std::min(sweep_at_, thread_count_ + kThreadsBetweenSweeps);
}

inline uint64_t CallBuilder::GapEnd(const ThreadState& state) const {
  return std::max(gap_end_for_all_, processes_[state.thread.process].gap_end);
}

[[gnu::always_inline]] inline Call& CallBuilder::Open(ThreadState& state, const Event& event,
                                                      bool has_entry, Bytes arguments) {
  const ClassTraits& traits = classes_[event.class_index];
  Call& call = state.stack.Push(traits.function, arguments);
  call.begin = call.first_begin = event.time;
  call.frame = event.frame;
  call.entry_class = has_entry ? event.class_index : kNone;
  call.selected = traits.selected && state.selected;
  call.state.passed_filter =
      !selection_.has_filter() || (has_entry && call.selected && selection_.PassesFilter(event));
  return call;
}

[[gnu::always_inline]] inline void CallBuilder::EndTop(ThreadState& state, uint64_t time,
                                                       Outcome outcome, const Event* exit) {
  CallStack& stack = state.stack;
  Call& call = stack.top();
  call.end = time;
  call.outcome = outcome;
  call.exit = exit;
  call.spans_gap = GapEnd(state) > call.first_begin;
  if (!call.state.passed_filter) [[unlikely]] {
    call.selected = call.selected && exit != nullptr && selection_.PassesFilter(*exit);
  }
  visitor_.OnEnd(state.thread, stack.calls());
  const uint64_t duration = time - call.begin;
  if (call.state.outer_same != 0) {
    stack[call.state.outer_same - 1].recursive_time +=
        call.selected ? duration : call.recursive_time;
  }
  if (stack.depth() > 1) (&call)[-1].child_time += duration;
  stack.Pop();
}

// Ends the top call, and those that jumped to it.
[[gnu::always_inline]] inline void CallBuilder::EndChain(ThreadState& state, uint64_t time,
                                                         Outcome outcome, const Event* exit) {
  for (bool more = true; more && !state.stack.empty();) {
    more = state.stack.top().tail_called;
    EndTop(state, time, outcome, exit);
  }
}

template <bool OnlyTimes>
size_t CallBuilder::StepQuickly(ThreadState& state, std::span<const Event> rest) {
  if (state.pending != Pending::kNothing) return 0;
  const std::span<const ClassTraits> classes = classes_.all();
  const uint32_t process = state.thread.process;
  const int32_t tid = state.thread.tid;
  for (const Event& event : rest) {
    const ClassTraits& traits = classes[event.class_index];
    if (event.tid != tid || event.process != process || !traits.is_ordinary ||
        state.stack.empty() || event.time < state.thread.last_time) [[unlikely]] {
      return &event - rest.data();
    }
    const Call& top = state.stack.top();
    const int64_t below = Above(top.frame, event.frame);
    // An outside call, a scope or an inlined copy shares the frame of the function around it.
    const auto is_within = [&] {
      return below == 0 && traits.span != SpanKind::kFunction &&
             classes_.functions()[top.function].kind == SpanKind::kFunction;
    };
    if (traits.role == EventRole::kEntry && ((below > 0 && below < kClose) || is_within())) {
      state.thread.last_time = event.time;
      Open(state, event, true, OnlyTimes ? Bytes() : event.body());
      if (!OnlyTimes) visitor_.OnBegin(state.thread, state.stack.calls(), &event);
    } else if (traits.role == EventRole::kReturn && below == 0 && top.function == traits.function) {
      state.thread.last_time = event.time;
      EndChain(state, event.time, Outcome::kReturned, &event);
    } else {
      return &event - rest.data();
    }
  }
  return rest.size();
}

bool CallBuilder::OnEvents(std::span<const Event> events) {
  Update();
  const bool only_times = visitor_.NeedsOnlyTimes();
  while (!events.empty()) {
    ThreadState& state = StateOf(events[0]);
    events = events.subspan(only_times ? StepQuickly<true>(state, events)
                                       : StepQuickly<false>(state, events));
    if (events.empty() || &StateOf(events[0]) != &state) continue;
    Step(state, events);
    events = events.subspan(1);
  }
  return !visitor_.IsSatisfied();
}

// Handles rest[0], whatever it is.
void CallBuilder::Step(ThreadState& state, std::span<const Event> rest) {
  if (thread_count_ >= sweep_at_) Settle(rest[0].time);
  if (!std::exchange(state.is_busy, true)) busy_threads_.push_back(&state);
  Event clamped;
  if (rest[0].time < state.thread.last_time) {
    clamped = rest[0];
    clamped.time = state.thread.last_time;
    rest = {&clamped, 1};
  }
  const Event& event = rest[0];
  const ClassTraits& traits = classes_[event.class_index];
  const Pending pending = std::exchange(state.pending, Pending::kNothing);
  const bool switched = pending == Pending::kStackSwitch;
  if (pending == Pending::kTailCall && ContinueTailCall(state, event)) {
    state.thread.last_time = event.time;
    return;
  }

  if (IsExit(traits.role)) {
    if (traits.span == SpanKind::kCoroutine) {
      ExitCoroutine(state, rest, switched);
    } else {
      Exit(state, rest, switched);
    }
  } else if (traits.role == EventRole::kPlain) {
    // A new fiber's first entry must still start its stack.
    if (MoveToFrame(state, rest, switched) && switched) state.pending = Pending::kStackSwitch;
    if (selection_.Takes(event)) visitor_.OnPlainEvent(state.thread, state.stack.calls(), event);
  } else {
    const bool starts_stack = MoveToFrame(state, rest, switched);
    std::optional<Strand> suspended;
    if (traits.span == SpanKind::kCoroutine) {
      suspended = processes_[event.process].parked.TakeCoroutine(
          classes_.FirstField(event.class_index, event.body()));
    }
    if (suspended && traits.role == EventRole::kResume &&
        suspended->calls[0].function == traits.function) {
      suspended->calls[0].frame = event.frame;
      Resume(state, *suspended, event, starts_stack);
    } else {
      Begin(state, event, traits.role == EventRole::kEntry, starts_stack);
    }
    if (traits.lacks_exits) EndTop(state, event.time, Outcome::kExitLost, nullptr);
    if (traits.switches_stacks) state.pending = Pending::kStackSwitch;
  }
  state.thread.last_time = event.time;
}

void CallBuilder::Begin(ThreadState& state, const Event& event, bool has_entry, bool starts_stack) {
  Call& call = Open(state, event, has_entry, has_entry ? event.body() : Bytes());
  call.resumed = classes_[event.class_index].role == EventRole::kResume;
  if (starts_stack) state.stack.StartStack();
  visitor_.OnBegin(state.thread, state.stack.calls(), has_entry || call.resumed ? &event : nullptr);
}

void CallBuilder::Resume(ThreadState& state, const Strand& strand, const Event& event,
                         bool starts_stack) {
  const ClassTraits& traits = classes_[event.class_index];
  state.thread.last_time = event.time;
  for (const Call& parked : strand.calls) {
    const bool is_first = &parked == strand.calls.data();
    Call& call = state.stack.Push(parked.function, parked.arguments);
    call.begin = event.time;
    call.first_begin = parked.first_begin;
    call.earlier_time = parked.running_time();
    call.earlier_self = parked.running_self();
    call.tag = parked.tag;
    call.entry_class = parked.entry_class;
    call.frame = parked.frame;
    call.resumed = true;
    call.tail_called = parked.tail_called && !is_first;
    call.was_left = parked.was_left || parked.outcome != Outcome::kSuspended;
    call.selected =
        classes_[classes_.functions()[parked.function].class_index].selected && state.selected;
    call.state.passed_filter = parked.state.passed_filter;
    if (is_first && starts_stack) state.stack.StartStack();
    const bool is_cause = traits.role == EventRole::kResume && traits.function == call.function &&
                          !strand.is_fiber && strand.calls.size() == 1;
    visitor_.OnBegin(state.thread, state.stack.calls(), is_cause ? &event : nullptr);
  }
}

// Returns whether `event` is a part of the jump that the top call is making.
bool CallBuilder::ContinueTailCall(ThreadState& state, const Event& event) {
  const ClassTraits& traits = classes_[event.class_index];
  const uint64_t jump_time = state.thread.last_time;
  if (traits.role == EventRole::kTailReturn && classes_.TailCallee(event) == state.tail_callee) {
    // An inlined copy's jump is also that of the function around it, which returns next.
    CallStack& stack = state.stack;
    size_t first = stack.depth() - 1;
    while (first > 0 && stack[first].tail_called) --first;
    if (first > 0 && stack[first - 1].function == traits.function &&
        stack[first - 1].frame == event.frame && stack[first].frame == event.frame) {
      stack[first].tail_called = true;
      state.pending = Pending::kTailCall;
      visitor_.OnTailReturn(state.thread, stack.calls().first(first), event);
      return true;
    }
  }
  if (traits.role != EventRole::kEntry || !traits.is_ordinary || state.tail_callee == 0 ||
      traits.symbol_key != state.tail_callee || Above(event.frame, state.stack.top().frame) > 0 ||
      GapEnd(state) > jump_time) {
    EndChain(state, jump_time, Outcome::kTailCall, nullptr);
    return false;
  }
  if (state.stack.depth() >= kMaxTailDepth && state.stack.top().tail_called) {
    EndTop(state, jump_time, Outcome::kTailCall, nullptr);
  }
  Open(state, event, true, event.body()).tail_called = true;
  visitor_.OnBegin(state.thread, state.stack.calls(), &event);
  return true;
}

// Makes the top of the stack the call within which rest[0] happens. Returns whether that event is
// on another stack than the call.
bool CallBuilder::MoveToFrame(ThreadState& state, std::span<const Event> rest, bool switched) {
  const Event& event = rest[0];
  const ClassTraits& traits = classes_[event.class_index];
  CallStack& stack = state.stack;
  ParkedCalls& parked = processes_[event.process].parked;
  if (switched && stack.InnermostStart() > 0) {
    Leave(state, stack.InnermostStart(), event.time, Outcome::kSuspended);
  }
  if (event.frame == 0) return switched;
  const bool is_new_frame = traits.role == EventRole::kEntry && traits.span == SpanKind::kFunction;
  CallStack::Place place = stack.Locate(event.frame, !is_new_frame);

  if (const Strand* strand = parked.Around(event.frame)) {
    const int64_t distance = DistanceFrom(strand->calls, event.frame);
    if ((distance == 0 && is_new_frame) || stack.HasCallAmong(strand->calls)) {
      parked.Take(*strand);  // Its stack is being used anew.
    } else if (!switched && distance < place.distance &&
               (strand->is_fiber || classes_.WillExit(strand->calls, rest))) {
      Strand resumed = parked.Take(*strand);
      resumed.is_fiber = true;
      Resume(state, resumed, event, true);
      place = stack.Locate(event.frame, !is_new_frame);
    }
  }
  // After a gap, the thread may have gone a long way up its own stack unseen.
  if (!switched && !stack.empty() && place.distance >= kFar && stack.top().begin < GapEnd(state) &&
      state.thread.last_time <= GapEnd(state)) {
    const int64_t above = Above(event.frame, stack[stack.InnermostStart()].frame);
    if (above > 0 && above < kUsualStackSize) {
      Leave(state, stack.InnermostStart(), event.time, Outcome::kLeft);
      return MoveToFrame(state, rest, switched);
    }
  }
  if (switched || place.distance >= kFar) return true;

  // No frame runs on while its own outside call does, or enters the same block twice.
  if (traits.role == EventRole::kEntry && !is_new_frame) {
    for (size_t depth = place.depth; depth > 0 && stack[depth - 1].frame == event.frame; --depth) {
      // A block from before a gap may be stale, and says nothing of those that were entered since.
      if (stack[depth - 1].begin < GapEnd(state) && GapEnd(state) <= stack.top().begin) break;
      const uint32_t open = stack[depth - 1].function;
      if (classes_.functions()[open].kind == SpanKind::kCall ||
          (open == traits.function && traits.span != SpanKind::kCoroutine)) {
        place.depth = depth - 1;
      }
    }
  }
  if (place.depth == stack.depth()) return false;
  const std::span<const Call> doubtful = stack.calls().subspan(place.depth);
  const bool is_overwritten = is_new_frame && doubtful[0].frame == event.frame;
  if (!is_overwritten && place.depth >= stack.InnermostStart() &&
      classes_.WillExit(doubtful, rest)) {
    return doubtful.back().frame != event.frame;
  }
  Leave(state, place.depth, event.time, Outcome::kLeft);
  return place.depth > 0 && Above(stack.top().frame, event.frame) < 0;
}

void CallBuilder::Exit(ThreadState& state, std::span<const Event> rest, bool switched) {
  const Event& event = rest[0];
  const uint32_t function = classes_[event.class_index].function;
  CallStack& stack = state.stack;
  ParkedCalls& parked = processes_[event.process].parked;
  const auto matches = [&](const Call& call) {
    return call.frame == event.frame && call.function == function;
  };
  std::optional<size_t> open = stack.Find(function, matches);
  const Strand* strand = open ? nullptr : parked.Around(event.frame);
  if (strand != nullptr && std::ranges::any_of(strand->calls, matches)) {
    Strand resumed = parked.Take(*strand);
    resumed.is_fiber = true;
    if (stack.InnermostStart() > 0) {
      Leave(state, stack.InnermostStart(), event.time,
            switched ? Outcome::kSuspended : Outcome::kLeft);
    }
    Resume(state, resumed, event, true);
    open = stack.Find(function, matches);
    switched = false;
  }
  if (open) {
    Leave(state, *open + 1, event.time, switched ? Outcome::kSuspended : Outcome::kLeft);
  } else {
    const bool starts_stack = MoveToFrame(state, rest, switched);
    // Whatever else is open at a function's own frame was there before it.
    if (classes_[event.class_index].span == SpanKind::kFunction && event.frame != 0) {
      size_t depth = stack.depth();
      while (depth > 0 && stack[depth - 1].frame == event.frame) --depth;
      Leave(state, depth, event.time, Outcome::kLeft);
    }
    Begin(state, event, false, starts_stack);
  }
  EndBy(state, event);
}

void CallBuilder::ExitCoroutine(ThreadState& state, std::span<const Event> rest, bool switched) {
  const Event& event = rest[0];
  const ClassTraits& traits = classes_[event.class_index];
  const uint64_t address = classes_.FirstField(event.class_index, event.body());
  const std::optional<size_t> open = state.stack.Find(traits.function, [&](const Call& call) {
    return !call.has_entry() || classes_.FirstField(call.entry_class, call.arguments) == address;
  });
  if (open) {
    Leave(state, *open + 1, event.time, switched ? Outcome::kSuspended : Outcome::kLeft);
    return EndBy(state, event);
  }
  const bool starts_stack = MoveToFrame(state, rest, switched);
  std::optional<Strand> suspended = processes_[event.process].parked.TakeCoroutine(address);
  if (suspended && suspended->calls[0].function == traits.function) {
    suspended->calls[0].frame = event.frame;
    Resume(state, *suspended, event, starts_stack);
    if (traits.role == EventRole::kUnwind) {
      return EndTop(state, event.time, Outcome::kDestroyed, &event);
    }
  } else {
    Begin(state, event, false, starts_stack);
  }
  EndBy(state, event);
}

// `event` is an exit of the top call.
void CallBuilder::EndBy(ThreadState& state, const Event& event) {
  switch (classes_[event.class_index].role) {
    case EventRole::kTailReturn:
      state.pending = Pending::kTailCall;
      state.tail_callee = classes_.TailCallee(event);
      return visitor_.OnTailReturn(state.thread, state.stack.calls(), event);
    case EventRole::kSuspend: {
      const bool tail_called = state.stack.top().tail_called;
      Call& call = state.stack.top();
      EndTop(state, event.time, Outcome::kSuspended, &event);
      processes_[event.process].parked.ParkCoroutine(
          classes_.FirstField(event.class_index, event.body()), call);
      if (tail_called) EndChain(state, event.time, Outcome::kReturned, nullptr);
      return;
    }
    case EventRole::kUnwind:
      return EndChain(state, event.time, Outcome::kThrew, &event);
    default:
      return EndChain(state, event.time, Outcome::kReturned, &event);
  }
}

// Ends the calls beyond `depth`, which had no exit, and parks them in case they come back.
void CallBuilder::Leave(ThreadState& state, size_t depth, uint64_t now, Outcome outcome) {
  CallStack& stack = state.stack;
  const uint64_t last_seen = std::min(now, state.thread.last_time);
  while (stack.depth() > depth) {
    // Without a probe on the switch, only a wide step between frames hints at another stack.
    size_t start = std::max(depth, stack.InnermostStart());
    const auto steps_wide = [&](size_t i) {
      return Above(stack[i - 1].frame, stack[i].frame) >= kClose;
    };
    for (size_t i = stack.depth() - 1; i > start && outcome == Outcome::kLeft; --i) {
      if (steps_wide(i)) start = i;
    }
    const bool is_fiber = outcome == Outcome::kSuspended;
    // Ended calls stay in place until the next push.
    const std::span<const Call> ended = stack.calls().subspan(start);
    while (stack.depth() > start) {
      const bool lost = !is_fiber && GapEnd(state) > stack.top().begin;
      EndTop(state, last_seen, lost ? Outcome::kExitLost : outcome, nullptr);
    }
    if (ended[0].frame == 0 || ended.back().outcome == Outcome::kExitLost) continue;
    Strand strand(ended);
    strand.is_fiber = is_fiber || (ended[0].was_left && ended[0].state.starts_stack);
    processes_[state.thread.process].parked.Park(std::move(strand));
  }
}

bool CallBuilder::OnGap(const Gap& gap) {
  Update();
  uint64_t& end =
      gap.process < processes_.size() ? processes_[gap.process].gap_end : gap_end_for_all_;
  end = std::max(end, gap.end_time);
  visitor_.OnGap(gap);
  return !visitor_.IsSatisfied();
}

void CallBuilder::FinishThread(ThreadState& state, uint64_t time) {
  Thread& thread = state.thread;
  if (std::exchange(state.pending, Pending::kNothing) == Pending::kTailCall) {
    EndChain(state, thread.last_time, Outcome::kTailCall, nullptr);
  }
  if (state.stack.empty()) return;
  // A thread can end without an event. The main one seldom does, nor one in a blocking call.
  const ProcessInfo& process = catalog_.processes[thread.process];
  const bool ran_on = (thread.tid == process.pid ||
                       classes_.functions()[state.stack.top().function].kind == SpanKind::kCall) &&
                      GapEnd(state) <= thread.last_time;
  if (ran_on) {
    thread.last_time = std::max(thread.last_time, std::min(time, process.LastTime()));
  }
  while (!state.stack.empty()) EndTop(state, thread.last_time, Outcome::kUnfinished, nullptr);
}

void CallBuilder::Finish(uint64_t time) {
  for (ThreadState* state : busy_threads_) FinishThread(*state, time);
}

void CallBuilder::ForEachStack(
    const std::function<void(const Thread&, std::span<const Call>)>& visit) const {
  for (const ThreadState* state : busy_threads_) {
    if (!state->stack.empty()) visit(state->thread, state->stack.calls());
  }
}

void VisitCalls(ctf::Trace& trace, const Selection& selection, CallVisitor& visitor,
                std::function<void(double)> on_progress) {
  ctf::ReadOptions options = selection.read_options();
  options.on_progress = std::move(on_progress);
  CallBuilder builder(trace.catalog, selection, visitor);
  ctf::ReadEvents(trace, options, builder);
  builder.Finish(std::min(options.until, trace.catalog.end_time));
}

}  // namespace weft::analysis
