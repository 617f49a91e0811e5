// Works out gates (abi/filter_plan.h) from a filter's comparisons of plain values with constants.
// Whatever else it asks is taken as possibly true, and left to the bytecode.
#pragma once

#include <vector>

#include "probes/probe_operands.h"

namespace weft::probes {

// Adds to `gates`, and returns the way into them. It leads to `otherwise` if the filter is
// certainly not true. The filter must have compiled with `operands`.
uint8_t AddGates(const filter::Expression& expression, ProbeOperands& operands, bool may_accept,
                 uint8_t otherwise, std::vector<abi::Gate>& gates);

}  // namespace weft::probes
