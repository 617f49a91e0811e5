// What `tracectl slowest` shows.
#pragma once

#include <span>

#include "analysis/call_text.h"
#include "analysis/slowest_calls.h"
#include "analysis/text_output.h"

namespace weft::analysis {

// Shows up to `count` of `calls`. In an `overview`, one that lasts as long as its thread gets one
// line, one that was shown under a slower call gets none, and neither counts.
void ShowSlowest(std::span<const SlowCall> calls, size_t count, bool overview,
                 CallFormatter& formatter, TextOutput& out);
// Leaves none out, though in an `overview` those that last as long as their threads do not count.
void ShowSlowestJson(std::span<const SlowCall> calls, size_t count, bool overview,
                     CallFormatter& formatter, TextOutput& out);

}  // namespace weft::analysis
