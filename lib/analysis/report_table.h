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

// Parts of a row. `key` is one of SortKeys(), other than "name".
uint64_t MeasureOf(const CallTotals& totals, std::string_view key);
std::string CellOf(const CallTotals& totals, std::string_view key);
// What follows its name: the value of the argument `by`, if that is not empty.
std::string GroupLabel(const ReportRow& row, std::string_view by);
// These append members, each after a comma.
void AppendGroupJson(std::string& out, const ReportRow& row, std::string_view by);
void AppendTotalsJson(std::string& out, std::string_view prefix, const CallTotals& totals);

void ShowReport(const Report& report, const ReportOptions& options, TextOutput& out);

// How `report` differs from `other`, the largest change first. Functions are matched by name and
// signature, so the two may be different builds.
void ShowReportDiff(const Report& report, const Report& other, const ReportOptions& options,
                    TextOutput& out);

}  // namespace weft::analysis
