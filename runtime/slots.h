#pragma once

#include "runtime/state.h"

namespace weft::runtime {

// Maps the rings of a slot's present recording and makes its view. Null if that cannot be done.
const SlotView* RefreshView(int slot);

// Waits until each consumer has seen the module table as it now is.
void AwaitConsumers();

// Calls `visit` with each slot of `control` that a live consumer uses.
template <typename Visit>
void ForEachLiveSlot(abi::Control* control, Visit visit) {
  if (control == nullptr) return;
  for (int i = 0; i < abi::kSlotCount; ++i) {
    if (abi::OwnerLives(abi::LoadRelaxed(control->slots[i].owner))) visit(i, control->slots[i]);
  }
}

inline bool IsRecorded() {
  bool recorded = false;
  ForEachLiveSlot(weft_process.control, [&](int, abi::Slot&) { recorded = true; });
  return recorded;
}

}  // namespace weft::runtime
