#pragma once

#include "probes/event_format.h"

namespace weft::probes {

// The format of an event that was written for LTTng-UST, whose fields are as LTTng lays them out.
// They have no marks, so a value that is cut is reported in a notice.
EventFormat MakeLttngFormat(const ProbeTable& table, const ProbeRef& probe);

}  // namespace weft::probes
