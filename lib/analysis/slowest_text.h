// What `tracectl slowest` shows.
#pragma once

#include <span>

#include "analysis/call_text.h"
#include "analysis/slowest_calls.h"
#include "analysis/text_output.h"

namespace weft::analysis {

// With `brief_lifelong`, a call that lasts as long as its thread gets one line.
void ShowSlowest(std::span<const SlowCall> calls, bool brief_lifelong, CallFormatter& formatter,
                 TextOutput& out);
void ShowSlowestJson(std::span<const SlowCall> calls, CallFormatter& formatter, TextOutput& out);

}  // namespace weft::analysis
