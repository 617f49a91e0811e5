#pragma once

#include <cstdint>

#include "abi/module.h"
#include "abi/read_plan.h"

namespace weft::runtime {

struct PlanInput {
  const abi::ReadStep* steps;
  uint32_t step_count;  // At most abi::kMaxReadSteps.
  const uint8_t* words;
  uint32_t words_size;
  const abi::Module* module;
  uintptr_t frame;
  uint32_t slot_options;
};

// Follows a probe's pointers, and puts the results in `room` bytes at `out`. Returns their size.
uint32_t RunPlan(const PlanInput& input, uint8_t* out, uint32_t room);

}  // namespace weft::runtime
