// Turns event rules into what the runtime needs for the probes of one function or event.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "filter/expression.h"
#include "probes/event_format.h"
#include "schema/event_rule.h"

namespace weft::probes {

struct ParsedRule {
  // A filter with a mistake takes nothing.
  explicit ParsedRule(const EventRule& rule);

  const EventRule* rule;
  std::optional<filter::Expression> filter;
};

struct ProbeChoice {
  bool is_enabled = false;
  // abi::ProbeRules and all that follows it. Empty if every event is taken as it is.
  std::string rules;
};

// Bits for abi::ProbeRules::contexts. Those that only the kernel knows are left out.
uint32_t ContextBits(ContextSet contexts);

// `group` is the probes of one group, in order, and `classes` describes them.
//
// A filter that fits a call's entry decides for its other events too. Any other is applied to each
// event by itself.
std::vector<ProbeChoice> ChooseProbes(const ProbeTable& table, std::span<const ProbeRef> group,
                                      std::span<const EventClass> classes,
                                      std::span<const ParsedRule> rules, Deref deref,
                                      ContextSet contexts);

// For a probe that has been turned off, and that a thread may be passing just then.
std::string RulesThatTakeNothing();

}  // namespace weft::probes
