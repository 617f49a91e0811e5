#include "fleet-load/carried_state.h"

#include <random>
#include <set>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "analysis/call_script.h"

namespace weft::fleet {
namespace {

using analysis::Call;
using analysis::CallBuilder;
using analysis::CallScript;

// All that a row would say of each call.
struct Ends : analysis::CallVisitor {
  void OnEnd(const analysis::Thread& thread, std::span<const Call> stack) override {
    const Call& c = stack.back();
    lines.insert(fmt::format("{} {} f{} {}-{} {} {} {} {} {} {} {} {} [{}]", thread.tid,
                             stack.size(), c.function, c.begin, c.end, c.self(), c.recursive_time,
                             c.running_time(), c.first_begin, int(c.outcome), c.resumed,
                             c.is_lower_bound(), c.entry_class, fmt::join(c.arguments, " ")));
  }
  std::multiset<std::string> lines;
};

// Recursion, exceptions, tail calls and coroutines that change threads.
CallScript RandomProgram(uint32_t seed) {
  std::mt19937 random(seed);
  CallScript script;
  for (const char* name : {"a", "b", "c"}) script.Declare(name);
  const uint32_t coroutine = script.Declare("co", SpanKind::kCoroutine);
  std::vector<uint32_t> stacks[2];
  std::set<uint64_t> started;
  for (int step = 0; step < 200; ++step) {
    script.tid = 1 + random() % 2;
    std::vector<uint32_t>& stack = stacks[script.tid - 1];
    const uint32_t frame = 100'000 * script.tid - 10 * stack.size();
    const uint32_t function = random() % 3;
    const uint32_t choice = stack.empty() ? 0 : random() % 8;
    if (choice < 3) {
      script.Enter(function, frame - 10, random());
      stack.push_back(function);
    } else if (choice < 6) {
      script.Add(choice == 3 ? EventRole::kUnwind : EventRole::kReturn, stack.back(), frame);
      stack.pop_back();
    } else if (choice == 6) {
      script.Jump(stack.back(), frame, function);
      script.Enter(stack.back() = function, frame);
    } else {
      const uint64_t address = 1 + function;
      script.Add(started.insert(address).second ? EventRole::kEntry : EventRole::kResume, coroutine,
                 frame - 10, address);
      const bool ends = random() % 3 == 0;
      script.Add(ends ? EventRole::kReturn : EventRole::kSuspend, coroutine, frame - 10, address);
      if (ends) started.erase(address);
    }
  }
  return script;
}

// As a loader does, with a new builder and a new catalog. Returns the state after the events.
std::string PlayChunk(const CallScript& script, std::span<const ctf::TestEvent> events,
                      const std::string& state, bool is_last, Ends& ends) {
  Catalog catalog = script.catalog;
  ChunkNames names(catalog);
  names.process_ids = {7};
  const analysis::Selection everything(catalog);
  CallBuilder builder(catalog, everything, ends);
  if (!state.empty()) builder.Restore(DecodeState(state, catalog, names).value().open);
  for (const ctf::TestEvent& e : events) {
    const Event event{e.time,
                      reinterpret_cast<const uint8_t*>(e.body.data()),
                      static_cast<uint32_t>(e.body.size()),
                      e.class_id,
                      e.process,
                      e.tid,
                      e.frame};
    builder.OnEvents({&event, 1});
  }
  std::string next = EncodeState(builder.Save(script.now, 0), {}, names);
  if (is_last) builder.Finish(script.now);
  return next;
}

TEST(CarriedState, CallsAreTheSameWhereverChunksAreCut) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const CallScript script = RandomProgram(seed);
    Ends whole;
    script.Play(whole, {}, 1);
    ASSERT_GT(whole.lines.size(), 50u);
    Ends cut;
    std::string state;
    for (std::span<const ctf::TestEvent> rest = script.events; !rest.empty();) {
      const size_t size = std::min<size_t>(rest.size(), 1 + seed % 17);
      state = PlayChunk(script, rest.first(size), state, size == rest.size(), cut);
      rest = rest.subspan(size);
    }
    ASSERT_EQ(cut.lines, whole.lines) << seed;
  }
}

TEST(CarriedState, OneThatIsCutShortIsRefused) {
  CallScript script = RandomProgram(1);
  Ends ends;
  const std::string state = PlayChunk(script, script.events, "", false, ends);
  for (size_t size = 0; size < state.size(); ++size) {
    Catalog catalog = script.catalog;
    ChunkNames names(catalog);
    names.process_ids = {7};
    EXPECT_FALSE(DecodeState(state.substr(0, size), catalog, names)) << size;
  }
}

// Worked out from docs/formats/fleet.md.
TEST(CarriedState, IsStoredAsInVersion1) {
  CallScript script;
  script.Enter(script.Declare("wait"), 100, 5);
  Ends ends;
  const std::string state = PlayChunk(script, script.events, "", false, ends);
  EXPECT_EQ(fmt::format("{:02x}", fmt::join(std::vector<uint8_t>(state.begin(), state.end()), "")),
            "57464f430100010701000000000107010a0a00000001f3e9c9ad98e2d5bebb01c1a2dae4f688d1aed60108"
            "0500000000000000000a0000000a000064000000000000");
}

TEST(CarriedState, BringsAProcessThatTheChunkDoesNotDeclare) {
  CallScript script;
  script.catalog.processes[0].name = "idle";
  script.Enter(script.Declare("wait"), 100);
  Ends ends;
  const std::string state = PlayChunk(script, script.events, "", false, ends);
  Catalog catalog{.classes = script.catalog.classes};
  ChunkNames names(catalog);
  ASSERT_TRUE(DecodeState(state, catalog, names));
  EXPECT_EQ(names.process_ids, std::vector<uint64_t>{7});
  EXPECT_EQ(catalog.processes.at(0).name, "idle");
}

}  // namespace
}  // namespace weft::fleet
