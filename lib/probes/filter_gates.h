// Works out gates (abi/filter_plan.h) from a filter's comparisons of plain values with constants.
// They reject only what the filter would; whatever else it asks is taken as possibly true.
#pragma once

#include <vector>

#include "probes/probe_operands.h"

namespace weft::probes {

// Adds to `gates`, and returns the way into them. It leads to `otherwise` if the filter is
// certainly not true. The filter must have compiled with `operands`.
uint8_t AddGates(const filter::Expression& expression, ProbeOperands& operands, uint8_t otherwise,
                 std::vector<abi::Gate>& gates);

}  // namespace weft::probes
