#include "analysis/open_calls.h"

#include <algorithm>
#include <map>

#include "analysis/call_builder.h"

namespace weft::analysis {

OpenCalls CallBuilder::Save(uint64_t time, uint64_t active_since) const {
  const auto has_ended = [&](uint32_t process) {
    return catalog_.processes[process].LastTime() < time;
  };
  std::map<uint64_t, const ThreadState*> threads;
  for (const auto& [key, state] : threads_) {
    const bool matters = !state->stack.empty() || state->thread.last_time >= active_since;
    if (matters && !has_ended(state->thread.process)) threads[key] = state.get();
  }
  OpenCalls open{.gap_end_for_all = gap_end_for_all_};
  std::vector<bool> has_thread(processes_.size());
  for (const auto& [key, state] : threads) {
    open.threads.push_back(
        {state->thread, Strand(state->stack.calls()), state->pending, state->tail_callee});
    has_thread[state->thread.process] = true;
  }
  for (uint32_t process = 0; process < processes_.size(); ++process) {
    const ParkedCalls& parked = processes_[process].parked;
    const bool has_parked = parked.has_strands() || !parked.coroutines().empty();
    if (has_ended(process) || !(has_thread[process] || has_parked)) continue;
    OpenCalls::OfProcess& saved =
        open.processes.emplace_back(OpenCalls::OfProcess{process, processes_[process].gap_end});
    for (const auto& [address, strand] : parked.coroutines()) {
      saved.coroutines.emplace_back(address, Strand(strand.calls));
    }
    std::ranges::sort(saved.coroutines, {}, &std::pair<uint64_t, Strand>::first);
    for (const auto& [frame, strand] : parked.strands()) {
      saved.strands.emplace_back(strand.calls).is_fiber = strand.is_fiber;
    }
  }
  return open;
}

void CallBuilder::Restore(OpenCalls open) {
  Update();
  gap_end_for_all_ = open.gap_end_for_all;
  for (OpenCalls::OfProcess& saved : open.processes) {
    ProcessState& process = processes_[saved.process];
    process.gap_end = saved.gap_end;
    for (const auto& [address, strand] : saved.coroutines) {
      process.parked.ParkCoroutine(address, strand.calls[0]);
    }
    for (Strand& strand : saved.strands) process.parked.Park(std::move(strand));
  }
  for (const OpenCalls::OfThread& saved : open.threads) {
    auto state = std::make_unique<ThreadState>();
    state->thread = saved.thread;
    state->thread.index = thread_count_++;
    state->selected = selection_.TakesThread(saved.thread.tid);
    state->pending = saved.pending;
    state->tail_callee = saved.tail_callee;
    state->is_busy = true;
    for (const Call& earlier : saved.stack.calls) {
      Call& call = state->stack.Push(earlier.function, earlier.arguments);
      const Call pushed = std::exchange(call, earlier);
      call.arguments = pushed.arguments;
      call.state = pushed.state;
      call.state.passed_filter = earlier.state.passed_filter;
      if (earlier.state.starts_stack) state->stack.StartStack();
    }
    const auto [place, is_new] = threads_.try_emplace(
        uint64_t{saved.thread.process} << 32 | static_cast<uint32_t>(saved.thread.tid),
        std::move(state));
    if (is_new) busy_threads_.push_back(place->second.get());
  }
}

}  // namespace weft::analysis
