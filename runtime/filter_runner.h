// Applies a slot's filters to an event, before anything of it is gathered.
#pragma once

#include "abi/filter_plan.h"
#include "runtime/hit.h"
#include "runtime/state.h"

namespace weft::runtime {

enum class Verdict : uint8_t {
  kTake,
  kReject,
  kUndecided,  // A filter needs what cannot be had just now, so the event counts as lost.
};

// In these, `rules` starts within the slot's plans.

// Whether the event can be dropped without more ado. This is all that most rejected events cost,
// and a fast path may call it before it knows anything else of the thread.
extern "C" bool weft_rejects(const SlotView& view, const abi::ProbeRules& rules, uintptr_t frame,
                             const uint8_t* words, uint32_t words_size);

Verdict Judge(const Hit& hit, const SlotView& view, const abi::ProbeRules& rules);

}  // namespace weft::runtime
