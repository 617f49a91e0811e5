// Gives each thread a lane, and each signal handler that interrupts a record another. Nothing runs
// when a thread ends, so its lanes are taken back when one is wanted and the kernel no longer knows
// its id.

#include "writer/writer.h"

#include "runtime/waiting.h"
#include "writer/lane_writer.h"
#include "writer/ports.h"

namespace weft::stm {
namespace {

using abi::stm::Area;
using abi::stm::Lane;
using runtime::Hit;
using runtime::SlotView;
using runtime::Syscall;
using runtime::weft_process;
using runtime::weft_thread;

constexpr uint32_t kNone = UINT32_MAX;
// How many lanes a new thread looks at, a system call each, before it asks for more.
constexpr uint32_t kLanesToCheck = 64;
// Further apart than this, two frames may be on different stacks.
constexpr uint32_t kMaxJumpDistance = 1 << 16;

struct Port {
  bool Send(const Word* words, uint32_t count) const {
    const Ports::Sender send = abi::LoadRelaxed(ports.ports[lane].send);
    return send != nullptr && send(view, ports, lane, words, count);
  }
  uint64_t Now() const { return runtime::MonotonicNow() - AreaOf(view).setup.clock_offset; }
  uint32_t Unplaced() const { return abi::LoadRelaxed(view.slot->unplaced_lost); }

  const SlotView& view;
  Ports& ports;
  uint32_t lane;
};

LaneWriter<Port> WriterOf(const SlotView& view, Ports& ports, uint32_t lane) {
  return {AreaOf(view), lane, {view, ports, lane}};
}

// Only its own thread's signal handlers can come between, and they finish or never return.
void SetBusy(Lane& lane, uint32_t value) {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  abi::StoreRelaxed(lane.busy, value);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

bool HasEnded(uint32_t tid) {
  return runtime::MaySyscall() && Syscall(SYS_sched_getscheduler, tid) == -ESRCH;
}

// If a record that seems to be under way is no further up the same stack, a signal handler has
// jumped out of it.
bool IsAbandoned(uint32_t busy, uint32_t here) {
  stack_t signal_stack{};
  return here - busy < kMaxJumpDistance && runtime::MaySyscall() &&
         Syscall(SYS_sigaltstack, nullptr, &signal_stack) == 0 &&
         (signal_stack.ss_flags & SS_ONSTACK) == 0;
}

void CloseLane(const SlotView& view, Ports& ports, uint32_t index) {
  Lane& lane = AreaOf(view).lanes[index];
  WriterOf(view, ports, index).Close(lane.busy != 0 ? abi::stm::kUnsummed : 0);
  SetBusy(lane, 0);
}

uint32_t FindOwn(const SlotView& view, Ports& ports, uint32_t tid, uint32_t here) {
  for (uint32_t i = 0, count = abi::LoadAcquire(ports.count); i < count; ++i) {
    Lane& lane = AreaOf(view).lanes[i];
    if (abi::LoadRelaxed(lane.tid) != tid || ports.ports[i].send == nullptr) continue;
    const uint32_t busy = abi::LoadRelaxed(lane.busy);
    if (busy != 0 && !IsAbandoned(busy, here)) continue;
    SetBusy(lane, here);
    if (busy != 0) WriterOf(view, ports, i).Mark(abi::stm::kUnsummed);
    return i;
  }
  return kNone;
}

uint32_t FindFree(const SlotView& view, const Ports& ports) {
  for (uint32_t i = 0; i < ports.count; ++i) {
    if (AreaOf(view).lanes[i].tid == 0 && ports.ports[i].send != nullptr) return i;
  }
  return kNone;
}

uint32_t TakeBack(const SlotView& view, Ports& ports, uint32_t tries) {
  for (uint32_t i = 0; i < tries && i < ports.count; ++i) {
    const uint32_t index = ports.next_to_check++ % ports.count;
    if (ports.ports[index].send == nullptr || !HasEnded(AreaOf(view).lanes[index].tid)) continue;
    CloseLane(view, ports, index);
    return index;
  }
  return kNone;
}

uint32_t OpenLane(const Hit& hit, const SlotView& view, int slot, uint32_t here) {
  const runtime::ScopedSetup setup;
  if (!setup || view.stamp != weft_process.stamp || !runtime::IsCurrent(view)) return kNone;
  Ports* ports = PortsFor(view, slot);
  if (ports == nullptr) return kNone;
  uint32_t index = FindFree(view, *ports);
  if (index == kNone) index = TakeBack(view, *ports, kLanesToCheck);
  if (index == kNone && AddPorts(view, *ports)) index = FindFree(view, *ports);
  if (index == kNone) index = TakeBack(view, *ports, ports->count);
  if (index == kNone || !WriterOf(view, *ports, index).Open(hit.tid, uint64_t{hit.frame} >> 3))
    return kNone;
  SetBusy(AreaOf(view).lanes[index], here);
  return index;
}

// Returns a lane that is now busy.
[[gnu::noinline]] uint32_t ClaimLane(const Hit& hit, const SlotView& view, int slot,
                                     uint32_t here) {
  Ports* ports = abi::LoadAcquire(g_ports[slot]);
  const bool is_open = ports != nullptr && abi::LoadAcquire(ports->recording) == RecordingOf(view);
  uint32_t index = is_open ? FindOwn(view, *ports, hit.tid, here) : kNone;
  if (index == kNone) {
    // A thread that has been refused asks again only after the next beat.
    const uint32_t attempt = (abi::LoadRelaxed(AreaOf(view).beat) ^ RecordingOf(view)) | 1U << 31;
    if (weft_thread.stm_refusal == attempt) return kNone;
    index = OpenLane(hit, view, slot, here);
    if (index == kNone) weft_thread.stm_refusal = attempt;
  }
  if (index != kNone) weft_thread.stm_lanes[slot] = index;
  return index;
}

[[gnu::noinline]] void CountAsLost(const SlotView& view, abi::Slot& slot) {
  if (abi::LoadRelaxed(slot.epoch) == view.epoch) abi::AddRelaxed(slot.unplaced_lost, 1);
}

}  // namespace

void Send(const Hit& hit, const SlotView& view, abi::Slot& slot, abi::RecordPrefix* record,
          uint32_t contexts_size) {
  const auto slot_index = static_cast<int>(&slot - runtime::weft_image.control->slots);
  // In the child of a signal handler that forked, the event is the parent's to write.
  if (view.stamp != abi::LoadRelaxed(weft_process.stamp) || view.data_stride < sizeof(Area)) return;
  Area& area = AreaOf(view);
  const auto here =
      static_cast<uint32_t>(reinterpret_cast<uintptr_t>(__builtin_frame_address(0))) | 1;
  uint32_t index = weft_thread.stm_lanes[slot_index];
  Ports* ports = abi::LoadRelaxed(g_ports[slot_index]);
  if (abi::LoadRelaxed(area.lanes[index].tid) == hit.tid &&
      abi::LoadRelaxed(area.lanes[index].busy) == 0 && ports != nullptr &&
      ports->ports[index].send != nullptr) [[likely]] {
    SetBusy(area.lanes[index], here);
  } else {
    index = ClaimLane(hit, view, slot_index, here);
    ports = g_ports[slot_index];
  }
  bool sent = false;
  if (index != kNone) [[likely]] {
    sent = WriterOf(view, *ports, index)
               .Write({hit.Id(), hit.module->table_index, record->frame,
                       reinterpret_cast<uint8_t*>(record + 1), contexts_size, hit.words_size,
                       abi::RecordPayloadSize(record->header)});
    SetBusy(area.lanes[index], 0);
  }
  if (!sent) CountAsLost(view, slot);
}

void EndBlocks() {
  if (weft_thread.suspended != 0) return;
  const uint32_t own = weft_thread.stamp == weft_process.stamp ? weft_thread.tid : 0;
  for (int slot = 0; slot < abi::kSlotCount; ++slot) {
    const SlotView* view = weft_process.views[slot];
    Ports* ports = g_ports[slot];
    if (view == nullptr || ports == nullptr || !TakesEvents(*view) || !runtime::IsCurrent(*view) ||
        ports->recording != RecordingOf(*view)) {
      continue;
    }
    for (uint32_t i = 0; i < ports->count; ++i) {
      const Lane& lane = AreaOf(*view).lanes[i];
      if (lane.tid == 0) continue;
      if (lane.tid != own) {
        if (HasEnded(lane.tid)) CloseLane(*view, *ports, i);
      } else if (lane.busy == 0 && lane.words != 0) {
        WriterOf(*view, *ports, i).Mark(0);
      }
    }
  }
}

void LeaveParentsChannels() {
  for (Ports* ports : g_ports) {
    if (ports != nullptr) ReleasePorts(*ports);
  }
}

}  // namespace weft::stm
