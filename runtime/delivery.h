// Puts a finished record into one of its slot's rings.
#pragma once

#include "ring/writer.h"
#include "runtime/clock.h"
#include "runtime/state.h"

namespace weft::runtime {

// A port refuses in the child of a signal handler that forked, where the stamp has been wiped.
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

[[gnu::always_inline]] inline ring::Ring RingAt(const SlotView& view, uint32_t index) {
  return ring::Ring::At(view.range, view.config, view.layout, index, view.epoch);
}

// Writes the record, or counts it as lost, whatever it meets on the way: a full ring, no rseq, a
// fork.
void Deliver(const SlotView& view, abi::Slot& slot, abi::RecordPrefix* record, uint32_t size);

}  // namespace weft::runtime
