#include "writer/model_port.h"

#include "runtime/waiting.h"

namespace weft::stm {
namespace {

using abi::stm::Bus;

// A guaranteed store stalls while the FIFO is full, but not for a consumer that has stopped.
bool WaitForRoom(const runtime::SlotView& view, Bus& bus, uint32_t consumed) {
  runtime::Deadline deadline(view.config.block_timeout_ms != 0 ? view.config.block_timeout_ms
                                                               : 2000);
  // Ever longer, or many waiting threads would keep the consumer from running.
  for (long step = 200'000; abi::LoadRelaxed(bus.consumed) == consumed;
       step += step < 20'000'000 ? step : 0) {
    if (abi::LoadRelaxed(bus.gave_up) == consumed + 1 || !runtime::IsCurrent(view) ||
        !abi::OwnerLives(abi::LoadRelaxed(view.slot->owner)) ||
        !deadline.Wait(bus.consumed, consumed, step)) {
      abi::StoreRelaxed(bus.gave_up, consumed + 1);
      return false;
    }
  }
  return true;
}

[[gnu::noinline]] bool Push(const runtime::SlotView& view, uint64_t entry, bool may_wait) {
  Bus& bus = AreaOf(view).bus;
  uint32_t position = abi::LoadRelaxed(bus.head);
  // Bounded, since the program may have overwritten any of this.
  for (uint32_t tries = 0; tries < 4 * Bus::kSize; ++tries) {
    const uint32_t consumed = abi::LoadAcquire(bus.consumed);  // Pairs with the model's store.
    // A thread that was preempted may be far behind.
    if (const uint32_t head = abi::LoadRelaxed(bus.head); head - position <= INT32_MAX)
      position = head;
    if (position - consumed > Bus::kSize) position = consumed;
    if (position - consumed == Bus::kSize) {
      if (!may_wait || !WaitForRoom(view, bus, consumed)) return false;
      tries = 0;
      continue;
    }
    uint64_t& place = bus.entries[position % Bus::kSize];
    uint64_t seen = abi::LoadRelaxed(place);
    if (seen >> Bus::kLapShift != ((Bus::Lap(position) - 1) & Bus::kLapMask)) {
      ++position;
    } else if (__atomic_compare_exchange_n(
                   &reinterpret_cast<abi::Aligned<uint64_t>*>(&place)->value, &seen,
                   entry | uint64_t{Bus::Lap(position)} << Bus::kLapShift, false, __ATOMIC_RELAXED,
                   __ATOMIC_RELAXED)) {
      abi::StoreRelaxed(bus.head, position + 1);
      return true;
    }
  }
  return false;
}

}  // namespace

bool SendToModel(const runtime::SlotView& view, Ports& ports, uint32_t lane, const Word* words,
                 uint32_t count) {
  abi::stm::Area& area = AreaOf(view);
  const bool guaranteed = area.setup.is_guaranteed != 0;
  uint32_t& has_dropped = area.lanes[lane].has_dropped;
  const uint64_t now = runtime::MonotonicNow() - area.setup.clock_offset;
  const uint64_t cpu = runtime::CurrentCpu(runtime::weft_rseq_offset) % 16;
  bool fits = Push(view, Bus::kIsTime | now % Bus::kIsTime, guaranteed);
  StoreRecord(guaranteed ? kCoreSightGuaranteed : kCoreSightInvariant, ports.ports[lane].place,
              words, count, [&](uintptr_t address, uint32_t word) {
                const uint64_t entry = word | uint64_t{address} << Bus::kAddressShift |
                                       cpu << Bus::kCpuShift |
                                       (has_dropped != 0 ? Bus::kFollowsLoss : 0);
                fits = fits && Push(view, entry, guaranteed);
                has_dropped = fits ? 0 : 1;
              });
  return true;  // As with the hardware, the writer does not hear of a loss.
}

}  // namespace weft::stm
