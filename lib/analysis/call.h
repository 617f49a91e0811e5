// Calls, as the call-tree builder reports them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "schema/event.h"
#include "schema/event_class.h"

namespace weft::analysis {

inline constexpr uint32_t kNone = UINT32_MAX;

// What an entry and its exits have in common: a function, scope, outside call or coroutine.
struct Function {
  std::string name;          // Qualified. A scope's has its provider, as in db:commit.
  uint32_t class_index = 0;  // Its entry's, if the trace has one. For the signature and the source.
  SpanKind kind = SpanKind::kFunction;
};

struct Thread {
  uint32_t index = 0;  // Counts from 0, in the order of first events.
  uint32_t process = 0;
  int32_t tid = 0;
  uint64_t first_time = 0;
  uint64_t last_time = 0;  // Of its latest event.
};

enum class Outcome : uint8_t {
  kReturned,
  kThrew,
  kDestroyed,  // A coroutine, while it was suspended.
  kSuspended,  // A coroutine or a fiber, which may be resumed later, on any thread.
  // After these the true end is not known, and `end` is the last time it was known to be running.
  kTailCall,    // It jumped to a function without probes.
  kLeft,        // By longjmp, or by a switch of stacks without a probe. It may still be resumed.
  kExitLost,    // In a gap, or not asked for.
  kUnfinished,  // The thread, the trace or the selected time ended first.
};

// One stretch in which a call ran on one thread. Most calls have just one; a coroutine or a fiber
// has another, marked `resumed`, each time it comes back. A thread's stretches nest properly.
struct Call {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t child_time = 0;      // In the calls that it made.
  uint64_t recursive_time = 0;  // In selected calls of the same function within it.
  uint64_t first_begin = 0;     // Of its first stretch.
  uint64_t earlier_time = 0;    // In its earlier stretches.
  uint64_t earlier_self = 0;
  Bytes arguments;  // The body of its entry.
  // Its exit, or null. After a tail call, that of the call which ended the chain.
  const Event* exit = nullptr;
  mutable uint64_t tag = 0;  // For the visitor's use. It lasts from one stretch to the next.
  uint32_t function = 0;
  uint32_t entry_class =
      kNone;  // kNone if the entry is not in the trace: `begin` is then too late.
  uint32_t frame = 0;
  Outcome outcome = Outcome::kReturned;
  bool resumed = false;
  bool tail_called = false;  // Its caller ends when it does.
  bool spans_gap = false;    // Events were lost meanwhile, so its exit may be another call's.
  bool was_left = false;     // An earlier stretch ended as kLeft, so some of its time is unknown.
  // At the begin: whether it may be selected. At the end: whether it is. --filter can take a call
  // for its result.
  bool selected = true;

  // The builder's own.
  struct {
    bool starts_stack = false;
    bool passed_filter = false;
    uint32_t outer_same = 0;  // The depth, from 1, of the nearest caller with the same function.
    // In a function's outermost call: the next such call in its bucket, and the function's
    // innermost call. In any other, the first is that outermost call.
    uint32_t link = 0;
    uint32_t innermost = 0;
    uint32_t arguments_offset = 0;
  } state;

  uint64_t duration() const { return end - begin; }
  uint64_t self() const { return duration() - child_time; }
  // Over all stretches so far.
  uint64_t running_time() const { return earlier_time + duration(); }
  uint64_t running_self() const { return earlier_self + self(); }

  bool is_selected_by_entry() const { return selected && state.passed_filter; }
  bool has_entry() const { return entry_class != kNone; }
  // Whether the call took longer than it seems to, since its entry or its end was not seen.
  bool is_lower_bound() const { return !has_entry() || was_left || outcome >= Outcome::kTailCall; }
};

// In each of these, `stack` holds the thread's open calls, outermost first, selected or not. They
// and their bytes last until the callback returns. Each thread's callbacks come in time order.
class CallVisitor {
 public:
  virtual ~CallVisitor() = default;

  // The call is stack.back(). `cause` is its entry or resume event, or null if it has none.
  virtual void OnBegin(const Thread&, std::span<const Call> /*stack*/, const Event* /*cause*/) {}
  // The call is stack.back(). Every begin has an end.
  virtual void OnEnd(const Thread&, std::span<const Call> /*stack*/) {}
  // The return that stack.back() makes before a tail call. Its end comes later.
  virtual void OnTailReturn(const Thread&, std::span<const Call> /*stack*/, const Event&) {}
  // A selected event that is no part of a call.
  virtual void OnPlainEvent(const Thread&, std::span<const Call> /*stack*/, const Event&) {}
  virtual void OnGap(const Gap&) {}
  // If true, most calls come without their arguments and without OnBegin, for speed.
  virtual bool NeedsOnlyTimes() const { return false; }
  // Asked now and then. True stops the reading.
  virtual bool IsSatisfied() const { return false; }
};

}  // namespace weft::analysis
