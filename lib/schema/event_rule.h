#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/event_class.h"

namespace weft {

// What one enable-event, or one -e, asks for. An event is taken once if any rule takes it.
struct EventRule {
  std::string pattern = "*";  // As for PatternNamesEvent.
  std::vector<std::string> exclusions;
  std::optional<uint8_t> log_level;  // At least this severe.
  bool is_exact_level = false;
  std::string filter;  // Or empty.

  // Whether events of this class come before the filter.
  bool Matches(const EventClass& event) const;
  bool operator==(const EventRule&) const = default;
};

// What -e, -x and -f ask for together.
std::vector<EventRule> MakeRules(const std::vector<std::string>& patterns,
                                 const std::vector<std::string>& exclusions,
                                 const std::string& filter);

}  // namespace weft
