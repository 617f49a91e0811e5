// Rebuilds calls from events. Every reader that shows calls gets them from here.
//
// An event's frame says where on a stack its code runs, and so which open calls must have ended
// without an event. "Frames" in docs/formats/trace.md has the rules. Where a frame could mean
// either longjmp or another stack, the thread's next events decide. If they mislead, the calls that
// were taken for ended are parked, and come back as a further stretch when their exits arrive.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "analysis/call.h"
#include "analysis/call_stack.h"
#include "analysis/class_table.h"
#include "analysis/function_table.h"
#include "analysis/open_calls.h"
#include "analysis/parked_calls.h"
#include "analysis/selection.h"
#include "ctf/trace.h"

namespace weft::analysis {

class CallBuilder final : public EventVisitor {
 public:
  // All three outlive the builder. The catalog may grow between calls.
  CallBuilder(const Catalog& catalog, const Selection& selection, CallVisitor& visitor);

  bool OnEvents(std::span<const Event> events) override;
  bool OnGap(const Gap& gap) override;
  // Ends the calls of processes that ended before `time`, up to which all events have been given.
  void Settle(uint64_t time);
  // Lets go of threads without open calls, once there are many. If one of them comes back, it has a
  // new index.
  void ForgetIdleThreads();
  // Ends the calls that are still open. The events stop at `time`.
  void Finish(uint64_t time);

  // Visits each thread that has open calls.
  void ForEachStack(const std::function<void(const Thread&, std::span<const Call>)>& visit) const;

  // What another builder needs to go on from `time`, after Settle. Threads without open calls are
  // left out unless they had an event since `active_since`.
  OpenCalls Save(uint64_t time, uint64_t active_since) const;
  // Before the first event. The visitor hears of no begin. Threads get their places as indexes.
  void Restore(OpenCalls open);

 private:
  struct ThreadState {
    Thread thread;
    CallStack stack;
    Pending pending = Pending::kNothing;
    bool selected = true;
    bool is_busy = false;  // Its stack may hold calls or memory.
    uint32_t tail_callee = 0;
  };

  struct ProcessState {
    uint64_t gap_end = 0;
    ParkedCalls parked;
  };

  void Update();
  ThreadState& StateOf(const Event& event);

  // Handles the events at the start of `rest` that only call from the thread's top frame or return
  // from it, as nearly all do. Returns how many.
  template <bool OnlyTimes>
  size_t StepQuickly(ThreadState& state, std::span<const Event> rest);
  void Step(ThreadState& state, std::span<const Event> rest);
  bool ContinueTailCall(ThreadState& state, const Event& event);
  bool MoveToFrame(ThreadState& state, std::span<const Event> rest, bool switched);
  void Exit(ThreadState& state, std::span<const Event> rest, bool switched);
  void ExitCoroutine(ThreadState& state, std::span<const Event> rest, bool switched);
  void EndBy(ThreadState& state, const Event& event);

  Call& Open(ThreadState& state, const Event& event, bool has_entry, Bytes arguments);
  void Begin(ThreadState& state, const Event& event, bool has_entry, bool starts_stack);
  void Resume(ThreadState& state, const Strand& strand, const Event& event, bool starts_stack);
  void EndTop(ThreadState& state, uint64_t time, Outcome outcome, const Event* exit);
  void EndChain(ThreadState& state, uint64_t time, Outcome outcome, const Event* exit);
  void Leave(ThreadState& state, size_t depth, uint64_t now, Outcome outcome);
  void FinishThread(ThreadState& state, uint64_t time);

  uint64_t GapEnd(const ThreadState& state) const;

  const Catalog& catalog_;
  const Selection& selection_;
  CallVisitor& visitor_;
  ClassTable classes_;
  std::vector<ProcessState> processes_;
  uint64_t gap_end_for_all_ = 0;
  std::unordered_map<uint64_t, std::unique_ptr<ThreadState>> threads_;
  std::vector<ThreadState*> busy_threads_;
  std::array<ThreadState*, 64> recent_threads_{};
  uint32_t thread_count_ = 0;
  uint32_t sweep_at_ = 0;
};

// Reads the selected times and processes of a trace, and visits all their calls, selected or not.
void VisitCalls(ctf::Trace& trace, const Selection& selection, CallVisitor& visitor,
                std::function<void(double)> on_progress = {});

}  // namespace weft::analysis
