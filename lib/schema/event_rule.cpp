#include "schema/event_rule.h"

#include <algorithm>

#include "schema/event_selector.h"

namespace weft {

bool EventRule::Matches(const EventClass& event) const {
  if (log_level && (is_exact_level ? event.log_level != *log_level : event.log_level > *log_level))
    return false;
  const auto names = [&event](const std::string& one) { return PatternNamesEvent(one, event); };
  return names(pattern) && std::ranges::none_of(exclusions, names);
}

std::vector<EventRule> MakeRules(const std::vector<std::string>& patterns,
                                 const std::vector<std::string>& exclusions,
                                 const std::string& filter) {
  std::vector<EventRule> rules(std::max<size_t>(1, patterns.size()),
                               {.exclusions = exclusions, .filter = filter});
  for (size_t i = 0; i < patterns.size(); ++i) rules[i].pattern = patterns[i];
  return rules;
}

}  // namespace weft
