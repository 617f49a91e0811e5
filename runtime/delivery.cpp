#include "runtime/delivery.h"

#include "runtime/waiting.h"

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

struct LockedPort : Port {
  static bool Try(const ring::Change& change) {
    return ring::ApplyExclusively(change, weft_process.stamp);
  }
};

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

}  // namespace

void Deliver(const SlotView& view, abi::Slot& slot, abi::RecordPrefix* record, uint32_t size) {
  Delivery(view, slot, record, size).Run();
}

}  // namespace weft::runtime
