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

}  // namespace weft
