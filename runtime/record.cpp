// The general record path: any number of slots, plans, a new thread or process, a full ring, no
// rseq. It runs inside signal handlers and allocators, and with the site's vector registers live.

#include <pthread.h>
#include <sys/prctl.h>

#include "abi/read_plan.h"
#include "ring/writer.h"
#include "runtime/byte_copy.h"
#include "runtime/contexts.h"
#include "runtime/filter_runner.h"
#include "runtime/lifecycle.h"
#include "runtime/plan_runner.h"
#include "runtime/slots.h"
#include "runtime/waiting.h"
#include "writer/writer.h"

namespace weft::runtime {
namespace {

using ring::Outcome;
using ring::Ring;

// A debugger that single-steps restarts a sequence for ever. After this, a locked ring is used.
constexpr int kMaxRestarts = 32;
// How long to wait for a locked ring when the policy is not to block: their holders only need a
// CPU.
constexpr uint32_t kLockWaitMs = 10;
// Further apart than this, two frames may be on different stacks.
constexpr uintptr_t kMaxJumpDistance = 1 << 16;

// Both ports refuse in the child of a signal handler that forked, where the stamp has been wiped.
struct Port {
  uint64_t Now() const { return ReadClock(clock); }
  abi::Clock clock;
};

struct CpuPort : Port {
  [[gnu::always_inline]] bool Try(const ring::Change& change) const {
    return ApplyOnCpu(weft_rseq_offset, cpu, weft_process.stamp, change);
  }
  uint32_t cpu;
};

struct LockedPort : Port {
  static bool Try(const ring::Change& change) {
    return abi::LoadRelaxed(weft_process.stamp) != 0 && ring::ApplyExclusively(change);
  }
};

[[gnu::always_inline]] inline Ring RingAt(const SlotView& view, uint32_t index) {
  return Ring::At(view.range, view.config, view.layout, index, view.epoch);
}

// Writes one record, or counts it as lost, whatever it meets on the way.
class Delivery {
 public:
  Delivery(const SlotView& view, abi::Slot& slot, abi::RecordPrefix* record, uint32_t size)
      : view_(view),
        slot_(slot),
        record_(record),
        size_(size),
        blocks_(view.config.policy == abi::FullPolicy::kBlock),
        dropping_(size > view.capacity),
        deadline_(blocks_ ? view.config.block_timeout_ms : kLockWaitMs) {}

  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;
  ~Delivery() {
    if (outermost_) weft_thread.lock_frame = 0;
  }

  void Run() {
    for (int restarts = 0;;) {
      if (IsInChild()) return;
      const uint32_t cpu = CurrentCpu(weft_rseq_offset);
      const bool on_cpu =
          cpu < view_.cpu_rings && restarts < kMaxRestarts && weft_thread.mode == ThreadMode::kOwn;
      uint32_t index = cpu;
      if (!on_cpu && !TryLock(index)) break;
      const Ring ring = RingAt(view_, index);
      const uint32_t consumed = abi::LoadRelaxed(ring.header->consumed);
      const Outcome outcome = on_cpu ? Step(ring, CpuPort{{view_.config.clock}, cpu})
                                     : Step(ring, LockedPort{{view_.config.clock}});
      if (!on_cpu && !IsInChild()) abi::StoreRelease(ring.header->lock, 0);  // Pairs with TryLock.

      if (outcome == Outcome::kDone) return;
      if (outcome == Outcome::kStale || ++restarts > 4 * kMaxRestarts) break;
      if (outcome == Outcome::kFull) {
        dropping_ = !WaitForRoom(*ring.header, consumed);
        restarts = on_cpu ? 0 : kMaxRestarts;
      }
    }
    if (abi::LoadRelaxed(slot_.epoch) == view_.epoch) abi::AddRelaxed(slot_.unplaced_lost, 1);
  }

 private:
  // The event is the parent's to write.
  bool IsInChild() const { return abi::LoadRelaxed(weft_process.stamp) != view_.stamp; }

  // Whether no write of this thread's is under way beneath this one. If one that seems to be is no
  // further up the same stack, a signal handler has jumped out of it.
  bool BecomeOutermost() {
    const auto here = reinterpret_cast<uintptr_t>(this);
    const uintptr_t other = weft_thread.lock_frame;
    stack_t signal_stack{};
    outermost_ =
        outermost_ || (weft_thread.mode == ThreadMode::kOwn &&
                       (other == 0 || (here - other < kMaxJumpDistance && MaySyscall() &&
                                       Syscall(SYS_sigaltstack, nullptr, &signal_stack) == 0 &&
                                       (signal_stack.ss_flags & SS_ONSTACK) == 0)));
    if (outermost_) abi::StoreRelaxed(weft_thread.lock_frame, here);
    return outermost_;
  }

  template <typename AnyPort>
  Outcome Step(const Ring& ring, AnyPort port) {
    return dropping_ ? ring::TryDrop(ring, port) : ring::TryAppend(ring, port, record_, size_);
  }

  // Any free ring will do, so a signal handler never needs the one that its thread holds.
  bool TryLock(uint32_t& index) {
    const uint32_t abandoned = BecomeOutermost() ? record_->tid : 0;
    const uint32_t count = view_.config.locked_rings;
    const uint32_t first = weft_thread.locked_ring != 0 ? weft_thread.locked_ring : record_->tid;
    for (;;) {
      uint32_t* lock = nullptr;
      uint32_t holder = 0;
      for (uint32_t i = 0; i < count; ++i) {
        index = view_.cpu_rings + (first + i) % count;
        lock = &RingAt(view_, index).header->lock;
        holder = abi::LoadRelaxed(*lock);
        if ((holder == 0 || holder == abandoned) &&
            __atomic_compare_exchange_n(lock, &holder, record_->tid, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED)) {
          weft_thread.locked_ring = count + (first + i) % count;
          return true;
        }
      }
      // The holders may never come back, if handlers have jumped out of them: wait only once.
      abi::RingHeader& last = *RingAt(view_, index).header;
      const uint64_t progress = abi::LoadRelaxed(last.commit) + 1;
      if (abi::LoadRelaxed(last.lock_gave_up) == progress) return false;
      if (!deadline_.Wait(*lock, holder, 50'000)) {
        abi::StoreRelaxed(last.lock_gave_up, progress);
        return false;
      }
    }
  }

  bool WaitForRoom(abi::RingHeader& header, uint32_t consumed) {
    if (!blocks_ || abi::LoadRelaxed(header.gave_up) == consumed + 1 ||
        !abi::OwnerLives(abi::LoadRelaxed(slot_.owner)) ||
        abi::LoadRelaxed(slot_.epoch) != view_.epoch) {
      return false;
    }
    // The bound is on a consumer that makes no progress, not on other writers taking the room.
    if (&header != waited_on_ || consumed != waited_for_) {
      deadline_ = Deadline(view_.config.block_timeout_ms);
    }
    waited_on_ = &header;
    waited_for_ = consumed;
    __atomic_store_n(&header.waiting, 1, __ATOMIC_SEQ_CST);  // Pairs with Reader::Release.
    if (deadline_.Wait(header.consumed, consumed)) return true;
    abi::StoreRelaxed(header.gave_up, consumed + 1);
    return false;
  }

  const SlotView& view_;
  abi::Slot& slot_;
  abi::RecordPrefix* record_;
  uint32_t size_;
  bool blocks_;
  bool dropping_;
  bool outermost_ = false;
  Deadline deadline_;
  const abi::RingHeader* waited_on_ = nullptr;
  uint32_t waited_for_ = 0;
};

[[gnu::noinline]] void Deliver(const SlotView& view, abi::Slot& slot, abi::RecordPrefix* record,
                               uint32_t size) {
  Delivery(view, slot, record, size).Run();
}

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
      ring::TryAppend(RingAt(view, port.cpu), port, record, size) != Outcome::kDone) [[unlikely]] {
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
      abi::AddRelaxed(slot.unplaced_lost, 1);
    }
  }
}

}  // namespace weft::runtime
