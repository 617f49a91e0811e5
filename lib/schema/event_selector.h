#pragma once

#include <string>
#include <vector>

#include "schema/event_class.h"

namespace weft {

// Whether `pattern` names `event`: by its whole name (app:parse:entry), without the suffix
// (app:parse), or by the function alone (parse). Template arguments may be left out.
bool PatternNamesEvent(std::string_view pattern, const EventClass& event);

// The -e and -x options.
struct EventSelector {
  std::vector<std::string> include;  // Empty means all.
  std::vector<std::string> exclude;

  bool Selects(const EventClass& event) const;
};

}  // namespace weft
