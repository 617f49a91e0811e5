#pragma once

#include <string>

namespace weft::tracectl {

// [elf:]FILE:SYMBOL or sdt:FILE:PROVIDER:NAME, with a FILE that the daemon can find too.
std::string AbsoluteProbeLocation(const std::string& location);

// For a trigger that names no event: a pattern for the calls at a location, or else a name for its
// one event. Triggers at other locations get others.
std::string DefaultProbePattern(const std::string& location, bool is_for_calls);

}  // namespace weft::tracectl
