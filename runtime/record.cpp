// The general record path: any number of slots, plans, a new thread or process, a full ring, no
// rseq. It runs inside signal handlers and allocators, and with the site's vector registers live.

#include <pthread.h>
#include <sys/prctl.h>

#include "abi/read_plan.h"
#include "runtime/byte_copy.h"
#include "runtime/contexts.h"
#include "runtime/delivery.h"
#include "runtime/filter_runner.h"
#include "runtime/lifecycle.h"
#include "runtime/plan_runner.h"
#include "runtime/slots.h"
#include "runtime/syscalls.h"
#include "writer/writer.h"

namespace weft::runtime {
namespace {

// What an event holds beyond its words.
struct Capture {
  const abi::ReadStep* steps = nullptr;
  uint32_t step_count = 0;
  uint32_t max_bytes = 0;
  uint32_t contexts = 0;
};

// The probe's plan in a slot, or null if it has none that lies within bounds.
const abi::ReadPlan* FindPlan(const Hit& hit, const SlotView& view) {
  const uint64_t table = abi::LoadRelaxed(
      view.module_plans[hit.module->table_index * (sizeof(abi::ModuleEntry) / sizeof(uint32_t))]);
  const uint64_t place = table + sizeof(uint32_t) * (hit.flag - hit.module->flags_begin);
  if (place + sizeof(uint32_t) > view.config.plans_size) return nullptr;
  const uint64_t plan = table + LoadBytes<uint32_t>(view.plans + place);
  // Its steps may run past the plans, but not past the rings that follow.
  if (plan == table || plan > view.config.plans_size) return nullptr;
  return reinterpret_cast<const abi::ReadPlan*>(view.plans + plan);
}

// Finds the probe's plan and applies its filters. Without its plan an event is not taken, since
// that may have had a filter.
Verdict Admit(const Hit& hit, const SlotView& view, Capture& capture) {
  const abi::ReadPlan* found = FindPlan(hit, view);
  if (found == nullptr) return Verdict::kUndecided;
  const auto plan = LoadBytes<abi::ReadPlan>(found);
  const uint64_t place =
      reinterpret_cast<const uint8_t*>(found) - view.plans + uint64_t{plan.rules};
  if (plan.step_count > abi::kMaxReadSteps || plan.max_bytes > abi::kMaxReadBytes ||
      place > view.plans_size) {
    return Verdict::kUndecided;
  }
  capture = {reinterpret_cast<const abi::ReadStep*>(found + 1), plan.step_count, plan.max_bytes};
  if (plan.rules == 0) return Verdict::kTake;
  const auto& rules = *reinterpret_cast<const abi::ProbeRules*>(view.plans + place);
  capture.contexts = abi::LoadRelaxed(rules.contexts);

  return Judge(hit, view, rules);
}

[[gnu::noinline]] void RecordInSlot(const Hit& hit, const Capture& capture, const SlotView& view,
                                    abi::Slot& slot) {
  const uint32_t start = sizeof(abi::RecordPrefix) + abi::ContextsSize(capture.contexts);
  uint32_t size = start + hit.words_size;
  auto* bytes = static_cast<uint8_t*>(__builtin_alloca(size + capture.max_bytes));
  for (uint32_t i = 0; i < hit.words_size; i += 8) {
    __builtin_memcpy(bytes + start + i, hit.words + i, 8);
  }
  if (capture.step_count != 0) {
    size += RunPlan({capture.steps, capture.step_count, hit.words, hit.words_size, hit.module,
                     hit.frame, view.config.options},
                    bytes + size, capture.max_bytes);
  }
  if (capture.contexts != 0)
    WriteContexts(hit, view, capture.contexts, bytes + sizeof(abi::RecordPrefix));
  if ((capture.contexts & abi::ContextBit(abi::Context::kStack)) != 0) {
    abi::StackHead& head = reinterpret_cast<abi::StackHead*>(bytes + start)[-1];
    head.values_size = size - start;
    size = IncludeStack(hit, view, bytes, size, head);
  }
  auto* record = reinterpret_cast<abi::RecordPrefix*>(bytes);
  // As one word, so that the copy into the ring can load it straight from the store.
  const uint64_t place = hit.tid | uint64_t{hit.frame} >> 3 << 32;
  __builtin_memcpy(&record->tid, &place, sizeof place);
  record->header = abi::RecordHeader(hit.Id(), size - sizeof *record);

  CpuPort port{{view.config.clock}, CurrentCpu(weft_rseq_offset)};
  if (port.cpu >= view.cpu_rings || weft_thread.mode != ThreadMode::kOwn || size > view.capacity ||
      ring::TryAppend(RingAt(view, port.cpu), port, record, size) != ring::Outcome::kDone)
      [[unlikely]] {
    // A slot that sends to the STM has no ring for any CPU.
    stm::TakesEvents(view) ? stm::Send(hit, view, slot, record, start - sizeof *record)
                           : Deliver(view, slot, record, size);
  }
}

// Returns the thread's id, or 0 if it cannot record just now.
[[gnu::noinline]] uint32_t PrepareThread() {
  ThreadState& thread = weft_thread;
  if (int setting = PR_TSC_ENABLE;
      abi::LoadRelaxed(weft_image.clock_may_fault) && thread.tid == 0 &&
      thread.mode == ThreadMode::kOwn &&
      (!MaySyscall() || Syscall(SYS_prctl, PR_GET_TSC, &setting) != 0 ||
       setting != PR_TSC_ENABLE)) {
    thread.mode = ThreadMode::kNoClock;
  }
  if (thread.suspended != 0 || thread.mode == ThreadMode::kNoClock || !EnsureOwnMemory()) return 0;
  long tid = MaySyscall() ? Syscall(SYS_gettid) : -EPERM;
  clockid_t clock = 0;
  // libc keeps the id, and gives it away in that of the thread's clock.
  if (Failed(tid) && pthread_getcpuclockid(pthread_self(), &clock) == 0) tid = ~(clock >> 3);
  if (Failed(tid)) return 0;
  thread.tid = tid;
  // Release: a signal handler that sees the stamp sees the id.
  if (thread.mode == ThreadMode::kOwn) abi::StoreRelease(thread.stamp, weft_process.stamp);
  return tid;
}

[[gnu::noinline]] void SwitchOff(abi::Flag& flag, int index, abi::Slot& slot) {
  abi::StoreRelaxed(weft_process.fast_views[1U << index], nullptr);
  __atomic_fetch_and(&flag.enabled, ~(1U << index), __ATOMIC_RELAXED);
  // Release: a consumer that took the slot meanwhile sees this, and sets its flags again.
  __atomic_fetch_add(&slot.cleared_flags, 1, __ATOMIC_RELEASE);
}

}  // namespace

extern "C" void weft_record(const abi::Module* module, abi::Flag* flag, uintptr_t frame,
                            const uint8_t* words, uint32_t words_size, const void* saved) {
  const ThreadState& thread = weft_thread;
  const bool ready =
      thread.stamp == weft_process.stamp && thread.stamp != 0 && weft_image.wipes_on_fork;
  const Hit hit{
      module, flag, frame, words, saved, words_size, ready ? thread.tid : PrepareThread()};

  // Only now: a child's flags were its parent's until a moment ago. Pairs with the consumer.
  for (uint32_t slots = abi::LoadAcquire(flag->enabled); slots != 0; slots &= slots - 1) {
    const int index = __builtin_ctz(slots);
    abi::Slot& slot = weft_image.control->slots[index];
    if (!abi::OwnerLives(abi::LoadRelaxed(slot.owner))) [[unlikely]] {
      SwitchOff(*flag, index, slot);
      continue;
    }
    const SlotView* view = abi::LoadAcquire(weft_process.views[index]);
    if (hit.tid != 0 && (view == nullptr || view->epoch != abi::LoadRelaxed(slot.epoch))) {
      view = RefreshView(index);
    }
    Capture capture;
    Verdict verdict = hit.tid != 0 && view != nullptr ? Verdict::kTake : Verdict::kUndecided;
    // Acquire: pairs with the consumer, which writes the plans first.
    if (verdict == Verdict::kTake && (abi::LoadAcquire(flag->planned) >> index & 1) != 0) {
      verdict = Admit(hit, *view, capture);
      if (!IsCurrent(*view)) continue;  // Its recording has ended meanwhile.
    }
    if (verdict == Verdict::kTake) [[likely]] {
      RecordInSlot(hit, capture, *view, slot);
    } else if (verdict == Verdict::kUndecided) {
      // A signal handler has forked meanwhile, and the parent has the event.
      if (hit.tid != 0 && abi::LoadRelaxed(weft_process.stamp) == 0) return;
      abi::AddRelaxed(slot.unplaced_lost, 1);
    }
  }
}

}  // namespace weft::runtime
