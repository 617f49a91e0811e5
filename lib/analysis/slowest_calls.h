// Finds the slowest calls, with their callers and where their time went, in one pass.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "analysis/call.h"
#include "analysis/call_text.h"
#include "analysis/tally_finder.h"
#include "schema/catalog.h"

namespace weft::analysis {

struct KeptCall;

// One call's calls of one function.
struct Callees {
  uint32_t key = 0;  // The function.
  uint64_t count = 0;
  std::shared_ptr<const KeptCall> slowest;  // Null if it took too little to matter.
  // Apart from `count`: side by side they are added as one vector, which stalls on a new tally.
  uint64_t time = 0;
};

struct KeptCall {
  CallFacts facts;
  std::vector<uint8_t> arguments;
  std::vector<uint8_t> result;
  std::vector<Callees> callees;  // Those that took a twentieth of its time, the slowest first.
  size_t size = 1;               // With all the calls under it.
};

struct SlowCall {
  static constexpr size_t kMaxCallers = 32;

  std::shared_ptr<const KeptCall> call;  // Its times are those of all its stretches.
  uint64_t earlier_time = 0;             // Before its last stretch, which `callees` describes.
  uint64_t elapsed = 0;                  // With the time for which it was suspended.
  Thread thread;
  std::vector<KeptCall> callers;  // The nearest first. Only their entries are known.
  size_t depth = 0;               // How many callers there were.
  // It lasts as long as its thread, as main and workers' loops do, and is like its function's
  // others.
  bool is_lifelong = false;
  // For a call from a fleet, where it is from: as lines, and as JSON members, each after a comma.
  std::vector<std::string> origin_lines;
  std::string origin_json;
  std::string host;
};

// What takes less than 1/kExplainingShare of a call does not explain it.
inline constexpr uint64_t kExplainingShare = 20;
inline constexpr size_t kMaxExplainingLevels = 32;

// The order of the results.
bool IsSlower(const SlowCall& a, const SlowCall& b);
// Whether a call began with its thread, and so may turn out to be lifelong.
inline bool IsEarlyIn(const Thread& thread, const Call& call) {
  return call.begin - thread.first_time <= call.duration() / 8;
}
bool IsLifelong(const CallFacts& call, uint64_t thread_life, uint64_t function_mean);

class SlowestCalls : public CallVisitor {
 public:
  // Keeps `count` calls, at most `per_function` of them of one function, and besides those up to
  // `spare` that may turn out to be lifelong.
  SlowestCalls(const Catalog& catalog, size_t count, size_t spare = 0,
               size_t per_function = SIZE_MAX);

  void OnBegin(const Thread& thread, std::span<const Call> stack, const Event* cause) override;
  void OnEnd(const Thread& thread, std::span<const Call> stack) override;

  // The slowest first.
  std::vector<SlowCall> Take();

 private:
  struct ThreadState {
    std::vector<Callees> tallies;
    uint64_t last_end = 0;
  };

  struct Ranking {
    size_t size = 0;
    uint64_t threshold = 0;       // What a call must reach to enter.
    std::vector<SlowCall> calls;  // A heap, with the fastest first.
  };

  struct FunctionState {
    uint64_t calls = 0;
    uint64_t time = 0;
    uint64_t threshold = 0;  // Set once it has its share of the usual ranking.
  };

  bool IsEarly(const Thread& thread, const Call& call) const;
  void LimitFunction(uint32_t function);
  void Consider(const Thread& thread, std::span<const Call> stack,
                std::shared_ptr<const KeptCall> kept);

  Ranking usual_;
  Ranking early_;  // Calls that began with their threads.
  std::vector<ThreadState> threads_;
  TallyFinder finder_;
  std::vector<FunctionState> functions_;
  size_t per_function_;
};

}  // namespace weft::analysis
