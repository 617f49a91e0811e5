// What to tell a user about a filter. Each answer is lines with a caret, safe for a terminal, which
// line up when each is printed after the same prefix.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schema/event_class.h"

namespace weft::filter {

// Why it is no filter, whatever the event. Empty if it is one.
std::vector<std::string> FindMistake(std::string_view source);

// Why it can match no event of these classes, such as a field that none has. Empty if it can.
// It is to run as events are captured, when all contexts can be had.
std::vector<std::string> FindDoubts(std::string_view source, std::span<const EventClass> classes);

}  // namespace weft::filter
