// What `tracectl top` shows.
#pragma once

#include "analysis/live_report.h"
#include "analysis/report_table.h"

namespace weft::analysis {

struct LiveOptions {
  ReportOptions report;  // Its order can also be "rate".
  bool shows_histograms = false;
  bool has_full_names = false;
  size_t height = 0;  // The lines that there is room for, or 0.
};

// Nanoseconds.
struct LiveTimes {
  uint64_t elapsed;
  uint64_t interval;  // What the rates are over.
  bool is_final;      // Then they are over all that the totals cover.
};

void ShowLiveReport(const LiveReport& report, const LiveOptions& options, const LiveTimes& times,
                    TextOutput& out);

}  // namespace weft::analysis
