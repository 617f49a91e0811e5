// Times in a trace, as people type and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "schema/catalog.h"

namespace weft::analysis {

// "2s" is that long before the trace's end and "+2s" that long after its start. Anything else is an
// ISO 8601 time, in the local zone unless it names one, and on the trace's day if it has no date.
Result<uint64_t> ParseTraceTime(std::string_view text, const Catalog& catalog);

// 2026-03-01T14:05:09.123456789Z
std::string FormatWallTime(uint64_t time, const Catalog& catalog);

// Seconds with nine decimals, padded to `width` characters.
void AppendSeconds(std::string& out, uint64_t nanos, size_t width = 0);

}  // namespace weft::analysis
