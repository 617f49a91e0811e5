#pragma once

#include <cstdint>
#include <memory>

#include "schema/trace_sink.h"

namespace weft::analysis {

// A sink that passes on only the calls that take at least `min_duration` nanoseconds, and so all
// their callers. A plain event is kept if the innermost call around it is, or if there is none.
// Gaps and declarations pass unchanged.
//
// It holds a pass's packets until Advance, and its output lags by `min_duration`: a call is kept
// once it has run that long, so one that hangs is in the trace without having to return.
std::unique_ptr<TraceSink> KeepSlowCalls(std::unique_ptr<TraceSink> next, uint64_t min_duration);

}  // namespace weft::analysis
