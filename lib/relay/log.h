#pragma once

#include <string>
#include <string_view>

namespace weft::relay {

// One line on standard error, with the time unless the journal adds it. What a terminal would obey
// is escaped. A line that cannot be written at once is dropped, and counted in the next.
void Log(std::string_view text);
// The same for what strangers can cause, of which only so many a second are written.
void LogRefusal(std::string_view whom, const std::string& cause);

}  // namespace weft::relay
