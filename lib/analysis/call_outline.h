// The lines of `tracectl tree`, gathered for each thread.
//
// A caller's line comes before its callees', yet whether it is shown is known only after them. So
// each call gets a place in its thread's log when it begins. When it ends, the place is filled in,
// or the log is cut back to it.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "analysis/call.h"
#include "analysis/call_text.h"
#include "analysis/spill_log.h"
#include "analysis/tally_finder.h"
#include "schema/catalog.h"

namespace weft::analysis {

// In a log, each is followed by its arguments, the lines under it, and its result.
struct OutlineLine {
  enum class Kind : uint8_t {
    kCall,
    kPassed,  // A call that is not shown, though some under it are.
    kEvent,   // facts.entry_class is its class.
    kFoldedCalls,
    kFoldedEvents,
    kGap,
  };

  CallFacts facts;     // Of folded calls: their sums.
  uint64_t count = 0;  // Of what is folded or lost.
  uint64_t max = 0;
  uint64_t result_offset = 0;  // Where the lines under it end.
  uint64_t last_child = 0;     // The offset of the last line directly under it.
  uint32_t arguments_size = 0;
  uint32_t result_size = 0;
  Kind kind = Kind::kCall;
};

struct OutlineOptions {
  uint64_t max_depth = UINT64_MAX;
  uint64_t min_duration = 0;
  // How many calls of one function are shown under one caller before the rest are folded.
  uint64_t fold_after = UINT64_MAX;
  bool subtrees = false;    // Everything under a selected call is selected.
  bool has_filter = false;  // A call's depth among those shown is then unknown at its begin.
  // By Thread::index: only what ends at this time or later is shown.
  std::vector<uint64_t> thread_since;
};

class CallOutline : public CallVisitor {
 public:
  struct ThreadLog {
    Thread thread;
    SpillLog log;
  };

  CallOutline(const Catalog& catalog, OutlineOptions options, SpillFile& spill);

  void OnBegin(const Thread& thread, std::span<const Call> stack, const Event* cause) override;
  void OnEnd(const Thread& thread, std::span<const Call> stack) override;
  void OnPlainEvent(const Thread& thread, std::span<const Call> stack, const Event& event) override;
  void OnGap(const Gap& gap) override;
  bool IsSatisfied() const override { return spill_.error().has_value(); }

  // The threads with anything to show, by process and then by their first events.
  std::vector<ThreadLog> Take();

 private:
  struct Tally {
    uint32_t key = 0;  // A function, or a plain event's class after all the functions.
    uint32_t throws = 0;
    uint64_t count = 0;
    uint64_t time = 0;
    uint64_t longest_shown = 0;
    uint64_t fold_offset = 0;
    uint64_t folded = 0;
    uint64_t folded_time = 0;
    uint64_t folded_self = 0;
    uint64_t folded_max = 0;
    bool has_lower_bound = false;
    bool spans_gap = false;
  };

  // A call with a place in the log, or the thread itself.
  struct Level {
    uint64_t offset = 0;
    uint64_t last_child = 0;
    size_t stack_depth = 0;
    size_t tally_start = 0;
    bool in_subtree = false;
    bool has_news = false;  // Under it is a function that was not shown before.
  };

  struct Losses {
    uint64_t gaps = 0;
    uint64_t events = 0;
    uint64_t last_time = 0;
  };

  struct ThreadState : ThreadLog {
    std::vector<Level> levels{1};
    std::vector<Tally> tallies;
    Losses noted;
    uint64_t since = 0;
  };

  ThreadState& StateOf(const Thread& thread);
  Losses LossesOf(uint32_t process) const;
  void NoteLosses(ThreadState& state);
  void AddLeaf(ThreadState& state, OutlineLine line, Bytes arguments);
  // Counts `facts` under the innermost level. Returns its tally if it is to be folded.
  Tally* Folding(ThreadState& state, uint32_t key, const CallFacts& facts, bool has_news);
  void Fold(ThreadState& state, Tally& tally, const CallFacts& facts);
  void CloseFolds(ThreadState& state, size_t tally_start);

  OutlineOptions options_;
  SpillFile& spill_;
  size_t class_count_;
  std::deque<ThreadState> threads_;
  TallyFinder finder_;
  std::vector<bool> was_shown_;  // By tally key.
  std::vector<Losses> losses_;   // By process.
  Losses losses_of_all_;
};

// Finds when each thread's last few calls and events start to end, for
// OutlineOptions::thread_since.
class TailFinder : public CallVisitor {
 public:
  TailFinder(size_t count, const OutlineOptions& options) : count_(count), options_(options) {}

  void OnBegin(const Thread& thread, std::span<const Call> stack, const Event* cause) override;
  void OnEnd(const Thread& thread, std::span<const Call> stack) override;
  void OnPlainEvent(const Thread& thread, std::span<const Call> stack, const Event& event) override;
  std::vector<uint64_t> Times() const;

 private:
  struct Ring {
    std::vector<uint64_t> times;
    size_t oldest = 0;
  };

  void Add(const Thread& thread, std::span<const Call> callers, uint64_t time);

  size_t count_;
  const OutlineOptions& options_;
  std::vector<Ring> rings_;
};

}  // namespace weft::analysis
