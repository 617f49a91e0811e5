// The STM's writer, as the rest of the runtime sees it.
#pragma once

#include "abi/record.h"
#include "runtime/hit.h"
#include "runtime/state.h"

#pragma GCC visibility push(hidden)
namespace weft::stm {

inline bool TakesEvents(const runtime::SlotView& view) {
  return (view.config.options & abi::kSendsToStm) != 0;
}

// Sends a record that was gathered for a ring, which it overwrites, or counts it as lost.
void Send(const runtime::Hit& hit, const runtime::SlotView& view, abi::Slot& slot,
          abi::RecordPrefix* record, uint32_t contexts_size);

// These two need a ScopedSetup.

// The process may be about to exit: ends the blocks of this thread, and of those that are gone.
void EndBlocks();
// In a forked child.
void LeaveParentsChannels();

}  // namespace weft::stm
#pragma GCC visibility pop
