// All of the runtime's state, by how long it lasts. All zeros means off.
#pragma once

#include <sys/rseq.h>

#include <cstddef>
#include <cstdint>

#include "abi/control.h"
#include "abi/read_plan.h"
#include "abi/ring_layout.h"
#include "abi/shared_word.h"
#include "runtime/arch.h"
#include "runtime/offsets.h"

#pragma GCC visibility push(hidden)
namespace weft::runtime {

// A checked, private copy of a slot's configuration. Not changed while writers can reach it.
struct SlotView {
  // For the fast path.
  uint8_t* range;
  uint8_t* data;
  uint64_t data_stride;
  uint64_t ring_mask;
  uint32_t capacity;
  uint32_t cpu_rings;
  uint32_t epoch;
  uint32_t stamp;
  const uint8_t* plans;
  uint64_t plans_size;
  const uint32_t* module_plans;  // This slot's, in the first abi::ModuleEntry.

  const abi::Slot* slot;
  uint64_t* kept_calls;  // Or null. See kept_calls.h.
  uint32_t kept_calls_mask;
  abi::SlotConfig config;
  abi::RangeLayout layout;
};

// Of one process. The kernel clears it in a child, however that was forked.
struct alignas(kMappingUnit) ProcessState {
  // By the value of a flag: the view to write to, if exactly one slot wants the event.
  const SlotView* fast_views[256];
  const SlotView* views[abi::kSlotCount];
  abi::Control* control;  // Null until this process has shared memory of its own.
  uint32_t stamp;         // Differs from that of every ancestor.
  int32_t pid;
  uint32_t setup_lock;
  bool gave_up;  // On having shared memory of its own.
};

// Inherited by children.
struct ImageState {
  bool started;
  bool disabled;
  bool sandboxed;
  bool has_rseq;
  bool wipes_on_fork;
  bool clock_may_fault;  // New threads inherit PR_SET_TSC.
  bool stacks_may_adjoin;
  uint32_t last_stamp;
  abi::Control* control;  // In a child that has none yet, its parent's.
  uintptr_t main_stack_top;
  uintptr_t heap_begin;  // 0 if unknown, or once a task that libc does not count shares the memory.
  uintptr_t vdso;
  abi::Module::Range main_read_only[2];
  // Used in turn: another thread, or a probe that a forking handler interrupted, may hold the last.
  SlotView view_storage[abi::kSlotCount][2];
  uint8_t view_turn[abi::kSlotCount];
};

enum class ThreadMode : uint8_t {
  kOwn,
  kShared,   // A task from clone() runs on this thread's storage too, but without its rseq area.
  kNoClock,  // Reading the cycle counter would raise a signal.
};

struct ThreadState {
  uint32_t tid;
  uint32_t stamp;      // ProcessState::stamp, while `tid` is right and the fast path may be used.
  uint32_t suspended;  // Around vfork.
  ThreadMode mode;
  bool stack_floor_found;
  uint32_t locked_ring;  // The one used last.
  uintptr_t lock_frame;  // Of its outermost write under a lock, or 0.
  uintptr_t stack_top;
  uintptr_t stack_low;                  // All from here to the top has been found readable.
  uint32_t no_rseq_area[4];             // Stands in where libc has none.
  uint16_t stm_lanes[abi::kSlotCount];  // Those used last.
  uint32_t stm_refusal;                 // Names the beat at which it last got none.
};

extern "C" ProcessState weft_process;
extern "C" ImageState weft_image;
extern "C" constinit thread_local ThreadState weft_thread;
extern "C" intptr_t weft_rseq_offset;  // From the thread pointer.

constexpr uint64_t RoundUpToMappingUnit(uint64_t size) {
  return (size + kMappingUnit - 1) & -kMappingUnit;
}

inline bool MaySyscall() { return !abi::LoadRelaxed(weft_image.sandboxed); }
// For the calls that an event can do without.
inline bool MayAskKernel(const SlotView& view) {
  return (view.config.options & abi::kUnknownFilter) == 0 && MaySyscall();
}

// Whether all that has been read from the view's range so far was still its recording's.
inline bool IsCurrent(const SlotView& view) {
  __atomic_thread_fence(__ATOMIC_ACQUIRE);  // Pairs with the consumer, which clears `epoch` first.
  return abi::LoadRelaxed(view.slot->epoch) == view.epoch;
}

static_assert(offsetof(struct rseq, cpu_id) == WEFT_RSEQ_CPU_ID &&
              offsetof(struct rseq, rseq_cs) == WEFT_RSEQ_CS && RSEQ_SIG == WEFT_RSEQ_SIGNATURE);
static_assert(offsetof(abi::Module, flags_begin) == WEFT_MODULE_FLAGS &&
              offsetof(abi::Module, id_bias) == WEFT_MODULE_ID_BIAS &&
              offsetof(abi::Module, table_index) == WEFT_MODULE_TABLE_INDEX &&
              sizeof(abi::ModuleEntry) == WEFT_MODULE_ENTRY_SIZE);
static_assert(sizeof(abi::ReadPlan) == WEFT_PLAN_STEPS && sizeof(abi::ReadStep) == WEFT_STEP_SIZE &&
              offsetof(abi::ReadPlan, rules) == WEFT_PLAN_RULES &&
              offsetof(abi::ReadStep, pointer_offset) == WEFT_STEP_POINTER &&
              offsetof(abi::ReadStep, limit) == WEFT_STEP_LIMIT &&
              (static_cast<int>(abi::ReadKind::kText) | abi::kVouched << 8) ==
                  WEFT_STEP_VOUCHED_TEXT &&
              static_cast<int>(abi::ReadState::kWhole) == WEFT_READ_WHOLE);
static_assert(offsetof(ProcessState, fast_views) == 0);
static_assert(offsetof(ThreadState, tid) == WEFT_THREAD_TID &&
              offsetof(ThreadState, stamp) == WEFT_THREAD_STAMP);
static_assert(offsetof(SlotView, range) == WEFT_VIEW_RANGE &&
              offsetof(SlotView, data) == WEFT_VIEW_DATA &&
              offsetof(SlotView, data_stride) == WEFT_VIEW_DATA_STRIDE &&
              offsetof(SlotView, ring_mask) == WEFT_VIEW_RING_MASK &&
              offsetof(SlotView, capacity) == WEFT_VIEW_CAPACITY &&
              offsetof(SlotView, cpu_rings) == WEFT_VIEW_CPU_RINGS &&
              offsetof(SlotView, epoch) == WEFT_VIEW_EPOCH &&
              offsetof(SlotView, stamp) == WEFT_VIEW_STAMP &&
              offsetof(SlotView, plans) == WEFT_VIEW_PLANS &&
              offsetof(SlotView, plans_size) == WEFT_VIEW_PLANS_SIZE &&
              offsetof(SlotView, module_plans) == WEFT_VIEW_MODULE_PLANS);
static_assert(sizeof(abi::RingHeader) >> WEFT_RING_HEADER_SHIFT == 1 &&
              offsetof(abi::RingHeader, commit) == WEFT_RING_COMMIT &&
              offsetof(abi::RingHeader, gate) == WEFT_RING_GATE &&
              abi::kCountBits == WEFT_RING_COUNT_BITS);

}  // namespace weft::runtime
#pragma GCC visibility pop
