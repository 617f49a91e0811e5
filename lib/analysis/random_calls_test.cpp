// Runs made-up programs whose true calls are known, and checks what the readers make of their
// events.
#include <random>
#include <set>

#include "analysis/call_outline.h"
#include "analysis/call_script.h"
#include "analysis/function_report.h"
#include "analysis/slow_call_filter.h"
#include "analysis/slowest_calls.h"

namespace weft::analysis {
namespace {

constexpr uint32_t kSeeds = 400;
constexpr uint32_t kFunctions = 5;
constexpr uint32_t kScopes = 2;

struct TrueCall {
  uint32_t function = 0;
  uint64_t caller = 0;  // Calls are known by their begin times.
  uint64_t end = 0;
  uint64_t child_time = 0;
  Outcome outcome = Outcome::kReturned;
  bool is_outermost = true;  // Of its function's.

  bool operator==(const TrueCall&) const = default;
};

// Three threads call, throw, jump and tail-call at random. Each entry's argument is its time.
class RandomProgram : public CallScript {
 public:
  RandomProgram(uint32_t seed, bool with_longjmp) : random(seed), with_longjmp_(with_longjmp) {
    for (uint32_t i = 0; i < kFunctions + kScopes; ++i) {
      Declare("f" + std::to_string(i), i < kFunctions ? SpanKind::kFunction : SpanKind::kScope);
    }
    for (int step = 0; step < 600; ++step) {
      tid = static_cast<int32_t>(2 + random() % 3);
      if (random() % 20 == 0) now += random() % 3000;
      Act(stacks_[tid], random() % 100);
    }
    for (auto& [thread, stack] : stacks_) {
      tid = thread;
      while (!stack.empty()) Exit(stack, EventRole::kReturn);
    }
  }

  // Drops some runs of events, as a full buffer would.
  void LoseEvents() {
    for (size_t at = 1 + random() % 100; at + 30 < events.size(); at += 1 + random() % 150) {
      const size_t count = 1 + random() % 25;
      gaps.push_back({0, 0, events[at - 1].time, events[at + count].time, count});
      events.erase(events.begin() + at, events.begin() + at + count);
    }
  }

  std::mt19937 random;
  std::map<uint64_t, TrueCall> calls;

 private:
  struct Open {
    uint64_t begin;
    uint32_t function;
    uint32_t frame;
    bool tail_called;
  };
  using Stack = std::vector<Open>;

  void Act(Stack& stack, uint32_t roll) {
    const uint32_t function = random() % kFunctions;
    // As in real code, a function's callees all have the same frame.
    const auto callee_frame = [&] {
      if (stack.empty()) return 1'000'000U * tid;
      const auto owner = std::ranges::find_if(
          stack.rbegin(), stack.rend(), [](const Open& o) { return o.function < kFunctions; });
      return owner->frame - (2U << (3 * owner->function));
    };
    if (stack.empty() || (roll < 42 && stack.size() < 30)) {
      Call(stack, function, callee_frame(), false);
    } else if (roll < 48 && stack.back().function < kFunctions + kScopes - 1) {
      Call(stack, std::max(kFunctions, stack.back().function + 1), stack.back().frame, false);
    } else if (roll < 55 && stack.back().function < kFunctions) {
      Jump(stack.back().function, stack.back().frame, function);
      Call(stack, function, stack.back().frame, true);
    } else if (roll < 60) {
      Add(EventRole::kPlain, 0, stack.back().frame);
    } else if (roll < 63 && with_longjmp_ && stack.size() > 2) {
      size_t depth = 1 + random() % (stack.size() - 1);
      while (depth < stack.size() && stack[depth].frame == stack[depth - 1].frame) ++depth;
      while (stack.size() > depth) End(stack, last_times_[tid], Outcome::kLeft);
      if (roll == 60) {
        Exit(stack, EventRole::kReturn);
      } else {
        Call(stack, function, callee_frame(), false);
      }
    } else {
      Exit(stack, roll < 70 ? EventRole::kUnwind : EventRole::kReturn);
    }
    last_times_[tid] = now;
  }

  void Call(Stack& stack, uint32_t function, uint32_t frame, bool tail_called) {
    Enter(function, frame, now + 10);
    calls[now] = {.function = function,
                  .caller = stack.empty() ? 0 : stack.back().begin,
                  .is_outermost = std::ranges::count(stack, function, &Open::function) == 0};
    stack.push_back({now, function, frame, tail_called});
  }

  void Exit(Stack& stack, EventRole role) {
    Add(role, stack.back().function, stack.back().frame);
    for (bool more = true; more;) {
      more = stack.back().tail_called;
      End(stack, now, role == EventRole::kReturn ? Outcome::kReturned : Outcome::kThrew);
    }
  }

  void End(Stack& stack, uint64_t time, Outcome outcome) {
    TrueCall& call = calls[stack.back().begin];
    call.end = time;
    call.outcome = outcome;
    if (call.caller != 0) calls[call.caller].child_time += time - stack.back().begin;
    stack.pop_back();
  }

  bool with_longjmp_;
  std::map<int32_t, Stack> stacks_;
  std::map<int32_t, uint64_t> last_times_;
};

// The calls that the builder vouches for.
struct Rebuilt : CallVisitor {
  void OnEnd(const Thread&, std::span<const Call> stack) override {
    const Call& call = stack.back();
    ASSERT_LE(call.begin + call.child_time, call.end);
    if (!call.has_entry() || call.resumed) return;
    ASSERT_EQ(LoadUnchecked<uint64_t>(call.arguments.data()), call.begin);
    ++entries;
    if (call.spans_gap) return;
    calls[call.begin] = {call.function, stack.size() > 1 ? stack[stack.size() - 2].begin : 0,
                         call.end,      call.child_time,
                         call.outcome,  call.state.outer_same == 0};
  }

  std::map<uint64_t, TrueCall> calls;
  size_t entries = 0;
};

TEST(RandomCalls, AreRebuiltExactly) {
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    const RandomProgram program(seed, /*with_longjmp=*/true);
    Rebuilt rebuilt;
    program.Play(rebuilt, {}, 1 + seed);
    ASSERT_TRUE(rebuilt.calls == program.calls) << "seed " << seed;
  }
}

TEST(RandomCalls, WithGapsAreEitherRightOrMarked) {
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    RandomProgram program(seed, /*with_longjmp=*/false);
    program.LoseEvents();
    Rebuilt rebuilt;
    program.Play(rebuilt);
    size_t entries = 0;
    for (const ctf::TestEvent& event : program.events) entries += program.calls.count(event.time);
    ASSERT_EQ(rebuilt.entries, entries);
    for (const auto& [begin, call] : program.calls) {
      const bool is_touched = std::ranges::any_of(program.gaps, [&](const Gap& gap) {
        return gap.begin_time < call.end && begin < gap.end_time;
      });
      const auto found = rebuilt.calls.find(begin);
      ASSERT_EQ(found == rebuilt.calls.end(), is_touched) << begin;
      if (is_touched) continue;
      ASSERT_EQ(found->second.end, call.end);
      ASSERT_EQ(found->second.child_time, call.child_time);
      ASSERT_EQ(found->second.outcome, call.outcome);
    }
  }
}

TEST(RandomCalls, ReportAndSlowestAgreeWithTheTruth) {
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const RandomProgram program(seed, /*with_longjmp=*/true);
    FunctionReport report(program.catalog);
    program.Play(report);
    for (const ReportRow& row : report.TakeRows()) {
      std::vector<uint64_t> durations;
      uint64_t total = 0;
      uint64_t self = 0;
      for (const auto& [begin, call] : program.calls) {
        if (call.function != row.function) continue;
        durations.push_back(call.end - begin);
        total += call.is_outermost ? call.end - begin : 0;
        self += call.end - begin - call.child_time;
      }
      std::ranges::sort(durations);
      ASSERT_EQ(std::tuple(row.totals.calls, row.totals.total, row.totals.self, row.totals.max),
                std::tuple(durations.size(), total, self, durations.back()));
      const auto median = static_cast<double>(durations[(durations.size() - 1) / 2]);
      ASSERT_NEAR(row.totals.durations.Percentile(50), median, median * 0.008);
    }

    SlowestCalls finder(program.catalog, 5);
    program.Play(finder, {.events = {.include = {"f1"}}});
    std::multiset<uint64_t, std::greater<>> durations;
    for (const auto& [begin, call] : program.calls) {
      if (call.function == 1) durations.insert(call.end - begin);
    }
    for (const SlowCall& slow : finder.Take()) {
      const CallFacts& facts = slow.call->facts;
      ASSERT_EQ(facts.duration, durations.extract(durations.begin()).value());
      std::map<uint32_t, std::pair<uint64_t, uint64_t>> time_and_max;
      for (const auto& [begin, call] : program.calls) {
        if (call.caller != facts.begin) continue;
        auto& [time, max] = time_and_max[call.function];
        time += call.end - begin;
        max = std::max(max, call.end - begin);
      }
      for (const auto& [function, expected] : time_and_max) {
        if (expected.second * 20 < facts.duration || expected.second == 0) continue;
        const auto callees = std::ranges::find(slow.call->callees, function, &Callees::key);
        ASSERT_TRUE(callees != slow.call->callees.end() && callees->slowest);
        ASSERT_EQ(std::pair(callees->time, callees->slowest->facts.duration), expected);
      }
    }
  }
}

// Whatever the events, each thread's stretches nest, in time order, and all end.
struct Nesting : CallVisitor {
  void OnBegin(const Thread& thread, std::span<const Call> stack, const Event*) override {
    auto& [depth, time] = threads[thread.index];
    ASSERT_EQ(++depth, stack.size());
    ASSERT_LE(std::exchange(time, stack.back().begin), stack.back().begin);
  }

  void OnEnd(const Thread& thread, std::span<const Call> stack) override {
    auto& [depth, time] = threads[thread.index];
    ASSERT_EQ(depth--, stack.size());
    ASSERT_LE(std::exchange(time, stack.back().end), stack.back().end);
    ASSERT_LE(stack.back().child_time, stack.back().duration());
    ASSERT_LE(stack.back().recursive_time, stack.back().child_time);
  }

  std::map<uint32_t, std::pair<size_t, uint64_t>> threads;
};

TEST(RandomCalls, EventsThatMakeNoSenseStillNest) {
  for (uint32_t seed = 0; seed < kSeeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    CallScript script;
    for (uint32_t span = 1; span <= 5; ++span) {
      script.Declare(span == 4 ? "swapcontext" : "f", static_cast<SpanKind>(span));
    }
    for (int i = 0; i < 1000; ++i) {
      constexpr uint32_t kStacks[] = {3, 900, 50'000, 1U << 31};
      const uint32_t stack = kStacks[random() % (1 + seed % 4)];
      const auto role = static_cast<EventRole>(random() % 2 == 0 ? 1 : random() % 7);
      const uint32_t function = random() % 5;
      const uint32_t frame = stack - random() % 6;
      script.tid = static_cast<int32_t>(1 + random() % 2);
      script.Add(role, function, frame, random() % 6 << 8);
      if (random() % 200 == 0) script.gaps.push_back({0, 0, script.now, script.now + 50, 1});
    }
    Nesting nesting;
    script.Play(nesting, {}, 1 + seed);
    for (const auto& [thread, state] : nesting.threads) ASSERT_EQ(state.first, 0);
    SlowestCalls finder(script.catalog, 5, 5, 2);
    script.Play(finder);
    ASSERT_GE(finder.Take().size(), 5);
    SpillFile spill;
    CallOutline outline(script.catalog, {.fold_after = 2}, spill);
    script.Play(outline);
    ASSERT_EQ(outline.Take().size(), 2);
  }
}

// The begin times of the calls in a log, in order.
void ListCalls(SpillLog& log, uint64_t offset, uint64_t end, std::vector<uint64_t>& begins) {
  while (offset < end) {
    OutlineLine line;
    log.Read(offset, {reinterpret_cast<uint8_t*>(&line), sizeof line});
    if (line.kind == OutlineLine::Kind::kCall) {
      log.Read(offset + sizeof line, {reinterpret_cast<uint8_t*>(&begins.emplace_back()), 8});
      ASSERT_EQ(begins.back(), line.facts.begin);
    }
    ListCalls(log, offset + sizeof line + line.arguments_size, line.result_offset, begins);
    offset = line.result_offset + line.result_size;
  }
}

TEST(RandomCalls, TheOutlineIsTheSameWhenItSpills) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const RandomProgram program(seed, /*with_longjmp=*/true);
    const uint64_t least = seed % 2 * seed * 50;
    SpillFile spill(/*memory_budget=*/0);
    CallOutline outline(program.catalog, {.min_duration = least}, spill);
    program.Play(outline);
    std::vector<uint64_t> begins;
    for (CallOutline::ThreadLog& thread : outline.Take())
      ListCalls(thread.log, 0, thread.log.size(), begins);
    std::ranges::sort(begins);
    std::vector<uint64_t> expected;
    for (const auto& [begin, call] : program.calls) {
      if (call.end - begin >= least) expected.push_back(begin);
    }
    ASSERT_EQ(begins, expected) << "seed " << seed;
  }
}

// Records the program through KeepSlowCalls, on two CPUs and in passes that overlap.
void RecordSlowCalls(RandomProgram& program, uint64_t least, const std::string& folder) {
  const auto sink = KeepSlowCalls(std::move(ctf::CreateTraceWriter(folder, 1).value()), least);
  ASSERT_TRUE(sink->DeclareProcess(program.catalog.processes[0]));
  for (uint32_t id = 0; id < program.catalog.classes.size(); ++id) {
    ASSERT_TRUE(sink->DeclareClass(id, program.catalog.classes[id]));
  }
  for (std::span<const ctf::TestEvent> rest = program.events; !rest.empty();) {
    const auto pass = rest.first(std::min<size_t>(rest.size(), 1 + program.random() % 60));
    rest = rest.subspan(pass.size());
    std::map<uint32_t, std::vector<ctf::TestEvent>> by_cpu;
    for (const ctf::TestEvent& event : pass) by_cpu[program.random() % 2].push_back(event);
    for (const auto& [cpu, events] : by_cpu) ASSERT_TRUE(ctf::WriteTestPacket(*sink, events, cpu));
    ASSERT_TRUE(sink->Advance(pass[pass.size() / 2].time));
  }
  ASSERT_TRUE(sink->Close(program.now));
}

TEST(RandomCalls, OnlySlowOnesAreKeptAndTheyKeepTheirTimes) {
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    RandomProgram program(seed, /*with_longjmp=*/false);
    const uint64_t least = 50 + seed * 20;
    const ctf::TemporaryFolder temp;
    RecordSlowCalls(program, least, temp / "t");
    const ctf::Collected read(temp / "t");
    ASSERT_TRUE(std::ranges::includes(program.events, read.events));
    ASSERT_LE(read.trace->chunks[0].streams.size(), 4);

    std::set<uint64_t> tail_called;
    std::map<int32_t, bool> jumped;
    for (const ctf::TestEvent& event : program.events) {
      const bool jumps = program.catalog.classes[event.class_id].role == EventRole::kTailReturn;
      if (std::exchange(jumped[event.tid], jumps)) tail_called.insert(event.time);
    }
    program.events = read.events;
    Rebuilt rebuilt;
    program.Play(rebuilt);
    for (const auto& [begin, call] : program.calls) {
      const bool stays = call.end - begin >= least ||
                         (tail_called.contains(begin) && rebuilt.calls.contains(call.caller));
      ASSERT_EQ(rebuilt.calls.contains(begin), stays) << begin;
      if (!stays) continue;
      ASSERT_EQ(rebuilt.calls[begin].end, call.end);
      ASSERT_EQ(rebuilt.calls[begin].caller, call.caller);
    }
  }
}

}  // namespace
}  // namespace weft::analysis
