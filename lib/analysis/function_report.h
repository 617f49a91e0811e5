// Totals and percentiles for each function, or for each value of one of its arguments.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/argument_path.h"
#include "analysis/call.h"
#include "analysis/duration_histogram.h"
#include "analysis/function_table.h"
#include "analysis/recursion_cover.h"
#include "base/result.h"
#include "schema/catalog.h"
#include "schema/value.h"

namespace weft::analysis {

struct CallTotals {
  uint64_t calls = 0;  // Whose entries are in the trace.
  uint64_t total = 0;  // Time within a recursive call counts once.
  uint64_t self = 0;
  uint64_t sum = 0;  // Of every call's time, recursive or not.
  uint64_t max = 0;
  DurationHistogram durations;
  uint64_t throws = 0;
  uint64_t lower_bounds = 0;   // Calls that took longer than was seen.
  uint64_t without_entry = 0;  // Of those. They are not among the durations.
  uint64_t across_gaps = 0;

  bool empty() const { return calls == 0 && lower_bounds == 0 && sum == 0; }
  uint64_t mean() const { return calls != 0 ? sum / calls : 0; }
};

// Counts one stretch of a call. It uses the lowest two bits of Call::tag.
void AddCall(CallTotals& totals, const Call& call, uint64_t time_not_yet_counted);

struct ReportRow {
  uint32_t function = 0;
  CallTotals totals;
  // With an argument to group by: its value. The text is empty in the row for all other values.
  std::string value_text;
  std::string value_json;
};

class FunctionReport : public CallVisitor {
 public:
  explicit FunctionReport(const Catalog& catalog);

  void OnEnd(const Thread& thread, std::span<const Call> stack) override;
  bool NeedsOnlyTimes() const override { return true; }
  // Those with calls, in no particular order.
  std::vector<ReportRow> TakeRows();

 private:
  std::vector<CallTotals> totals_;
};

class ArgumentReport : public CallVisitor {
 public:
  static constexpr size_t kMaxRows = 10'000;

  // `path` is a parameter or `retval`, and then any members or elements, as in `order.items[0].id`.
  // Functions without it are left out. It is an error if no function has it.
  static Result<ArgumentReport> Create(const Catalog& catalog, std::string_view path);

  void OnEnd(const Thread& thread, std::span<const Call> stack) override;
  std::vector<ReportRow> TakeRows();

 private:
  ArgumentReport(const Catalog& catalog, std::string_view path) : catalog_(&catalog), path_(path) {}
  uint32_t RowFor(uint32_t function, uint32_t class_index, Bytes body);

  const Catalog* catalog_;
  ArgumentPath path_;
  std::vector<bool> has_path_;  // By class index.
  DecodedEvent decoded_;
  std::string key_;
  std::unordered_map<std::string, uint32_t> row_by_key_;
  std::vector<ReportRow> rows_;
  RecursionCover cover_;
};

}  // namespace weft::analysis
