// What `tracectl report` shows.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/call_text.h"
#include "analysis/function_report.h"
#include "analysis/text_output.h"

namespace weft::analysis {

struct ReportOptions {
  std::string sort = "total";  // One of SortKeys().
  std::string by;              // The argument that the rows are grouped by, if any.
  uint64_t limit = UINT64_MAX;
  bool json = false;
};

// One trace's rows.
struct Report {
  const CallFormatter* formatter;
  std::vector<ReportRow> rows;
};

std::vector<std::string> SortKeys();

void ShowReport(const Report& report, const ReportOptions& options, TextOutput& out);

// How `report` differs from `other`, the largest change first. Functions are matched by name and
// signature, so the two may be different builds.
void ShowReportDiff(const Report& report, const Report& other, const ReportOptions& options,
                    TextOutput& out);

}  // namespace weft::analysis
