// Works out gates (abi/filter_plan.h) from filters' comparisons of plain values with constants.
// Whatever else a filter asks is taken as possibly true, and left to its bytecode.
#pragma once

#include <vector>

#include "probes/probe_operands.h"

namespace weft::probes {

// The gates of one probe, whose filters are alternatives.
class GateChain {
 public:
  // The filter must have compiled with `operands`. Without `may_accept`, its gates only reject.
  void Add(const filter::Expression& expression, ProbeOperands& operands, bool may_accept);

  // For ProbeRules::first_gate.
  uint8_t first() const { return std::min(way_in_, abi::kFirstGate); }
  std::vector<abi::Gate> Finish() const;

 private:
  // Last first, since a gate needs to know where it leads. Here a way to one is kFirstGate more
  // than its index.
  std::vector<abi::Gate> gates_;
  uint8_t way_in_ = abi::kGateRejects;
};

}  // namespace weft::probes
