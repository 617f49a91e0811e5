// Resolves a filter's names for one probe, by the probe's types rather than its event's fields. So
// a filter also sees what the event leaves out: the rest of a long text, or a pointer's target.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "abi/filter_plan.h"
#include "abi/record_contexts.h"
#include "filter/compiler.h"
#include "probes/event_format.h"

namespace weft::probes {

// Nothing for one that only the kernel knows.
std::optional<abi::Context> RuntimeContext(ContextType type);

class ProbeOperands : public filter::OperandResolver {
 public:
  ProbeOperands(const ProbeTable& table, const ProbeRef& probe, Deref deref)
      : table_(table), probe_(probe), deref_(deref) {}

  // An operand's number is the index of its first Access. Asking again gives the same.
  tl::expected<filter::Operand, filter::Unresolved> Resolve(const filter::Path& path,
                                                            filter::Reading reading) override;

  const std::vector<abi::Access>& accesses() const { return accesses_; }

 private:
  class Walker;

  const ProbeTable& table_;
  ProbeRef probe_;
  Deref deref_;
  std::vector<abi::Access> accesses_;
  std::map<std::pair<std::string, filter::Reading>, filter::Operand> known_;
};

}  // namespace weft::probes
