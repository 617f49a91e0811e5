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

// `rules` starts within the slot's plans.
Verdict Judge(const Hit& hit, const SlotView& view, const abi::ProbeRules& rules);

}  // namespace weft::runtime
