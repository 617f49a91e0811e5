// Writes a trace in other tools' formats. docs/export.md describes each.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "analysis/selection.h"
#include "base/result.h"
#include "ctf/trace.h"

namespace weft::exporting {

struct Request {
  std::string format;  // One of FormatNames().
  std::string output;
  uint64_t min_duration = 0;
  std::function<void(double)> on_progress;
};

struct Summary {
  uint64_t calls = 0;
  uint64_t events = 0;  // Those that are no part of a call.
  uint64_t lost = 0;
  uint64_t bytes = 0;
};

std::vector<std::string> FormatNames();

Result<Summary> Export(ctf::Trace& trace, const analysis::Selection& selection,
                       const Request& request);

}  // namespace weft::exporting
