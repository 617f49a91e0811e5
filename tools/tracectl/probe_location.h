#pragma once

#include <string>

namespace weft::tracectl {

// [elf:]FILE:SYMBOL or sdt:FILE:PROVIDER:NAME, with a FILE that the daemon can find too.
std::string AbsoluteProbeLocation(const std::string& location);

}  // namespace weft::tracectl
