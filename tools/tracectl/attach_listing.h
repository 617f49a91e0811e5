#pragma once

#include "base/result.h"
#include "schema/event_selector.h"

namespace weft::tracectl {

// Prints the functions and SDT probes that --probe finds in a file, which may have a short name.
Result<int> ListAttachable(const std::string& name, const EventSelector& selector, bool json);

}  // namespace weft::tracectl
