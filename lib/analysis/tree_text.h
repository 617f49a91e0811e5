// What `tracectl tree` shows.
#pragma once

#include <cstdint>

#include "analysis/call_outline.h"
#include "analysis/call_text.h"
#include "analysis/text_output.h"

namespace weft::analysis {

// In kJson every line is a call.
enum class TreeFormat : uint8_t { kText, kJson, kJsonWithEvents };

// Stops early if `spill` fails.
void ShowTree(CallOutline::ThreadLog& thread, const SpillFile& spill, uint64_t max_depth,
              TreeFormat format, CallFormatter& formatter, TextOutput& out);

}  // namespace weft::analysis
