#include "fleet-query/fleet_report.h"

#include <algorithm>
#include <map>

#include "analysis/call_text.h"
#include "base/units.h"
#include "fleet-query/grouping.h"

namespace weft::fleet {
namespace {

using analysis::CallTotals;
using clickhouse::Rows;

// The lowest duration of the bucket that analysis::DurationHistogram has for a call.
constexpr std::string_view kBucket =
    "toUInt64(duration + earlier - (duration + earlier) % "
    "greatest(intDiv(roundToExp2(duration + earlier), 64), 1))";

class Reporter {
 public:
  Reporter(Scope& scope, Grouping grouping) : scope_(scope), grouping_(std::move(grouping)) {}

  Result<std::vector<analysis::ReportRow>> Run() {
    const analysis::Selectors& typed = scope_.selectors().local;
    const char* per_call = typed.filter                 ? "--filter"
                           : grouping_.is_by_argument() ? "--by an argument"
                           : !typed.tids.empty()        ? "--tid"
                                                        : nullptr;
    const Coverage& coverage = scope_.coverage();
    if (per_call != nullptr && coverage.limited > 0) {
      return Fail(
          "report {} needs every call's row, and {} loaded with a --min-duration of up to {}; use "
          "slowest, choose other hosts or times, or load them again without it",
          per_call,
          analysis::Counted(coverage.limited, "chunk") + (coverage.limited == 1 ? " was" : " were"),
          FormatDuration(coverage.min_duration));
    }
    WEFT_TRY(per_call != nullptr ? AddChosenCalls() : AddMinutes());
    std::vector<analysis::ReportRow> rows;
    for (auto& [key, row] : rows_) {
      if (row.function == analysis::kNone) {
        scope_.NoteChange();
      } else if (!row.totals.empty()) {
        rows.push_back(std::move(row));
      }
    }
    return rows;
  }

 private:
  // Each row of the answer starts with its function and its group, which TakeRow reads.
  Result<Rows> Select(std::string_view columns, std::string_view from,
                      std::string_view more_keys = "") const {
    return scope_.database().client().Select(fmt::format(
        "SELECT function_id, {} AS group_key, {} FROM {} GROUP BY function_id, group_key{}",
        grouping_.key(), columns, from, more_keys));
  }

  CallTotals& TakeRow(Rows& rows) {
    const uint32_t function = scope_.FunctionIndex(rows.Number());
    Grouping::Label label = grouping_.TakeLabel(rows);
    const auto [place, is_new] = rows_.try_emplace({function, label.text});
    if (is_new) place->second = {function, {}, std::move(label.text), std::move(label.json)};
    return place->second.totals;
  }

  static void AddSums(CallTotals& t, Rows& rows) {
    for (uint64_t* sum : {&t.calls, &t.throws, &t.total, &t.self, &t.sum, &t.lower_bounds,
                          &t.without_entry, &t.across_gaps}) {
      *sum += rows.Number();
    }
    t.max = std::max(t.max, rows.Number());
  }

  // Whole minutes come from the totals, and the ends of the window from the calls.
  Result<> AddMinutes() {
    if (!scope_.has_window()) return AddTotals("1");
    const uint64_t first = (scope_.since() + kMinute - 1) / kMinute * kMinute;
    const uint64_t end = (scope_.until() + 1) / kMinute * kMinute;
    const auto seconds = [](uint64_t time) {
      return std::min<uint64_t>(time / 1'000'000'000, UINT32_MAX);
    };
    WEFT_TRY(AddTotals(fmt::format(
        "minute >= toDateTime({}) AND minute <= toDateTime({}) AND last_start >= {} AND "
        "first_start <= {} AND (min_duration != 0 OR (first_start >= {} AND last_start < {}))",
        seconds(scope_.since() / kMinute * kMinute), seconds(scope_.until()), scope_.since(),
        scope_.until(), first, end)));
    WEFT_TRY_VALUE(
        batches,
        scope_.Batches(Table::kCalls,
                       fmt::format("min_duration = 0 AND (batch_start < {} OR batch_finish >= {})",
                                   first, end)));
    return AddCalls(fmt::format("{} WHERE {} AND (start < {} OR start >= {}) AND {}",
                                scope_.database().NameOf(Table::kCalls), batches, first, end,
                                scope_.CallsCondition()),
                    false);
  }

  Result<> AddTotals(const std::string& times) {
    WEFT_TRY_VALUE(batches, scope_.Batches(Table::kTotals));
    const std::string table = scope_.database().NameOf(Table::kTotals);
    const std::string where =
        fmt::format("WHERE {} AND {} AND {}", batches, times, scope_.totals_condition());
    WEFT_TRY_VALUE(
        rows,
        Select(
            fmt::format(
                "sum(calls), sum(throws), sum(total), sum(self), sum(duration), sum(lower_bounds), "
                "sum(without_entry), sum(across_gaps), max(longest), min(bucket_min), "
                "max(bucket_max), countIf(first_start < {} OR last_start > {})",
                scope_.since(), scope_.until()),
            table + " " + where));
    uint64_t beyond_window = 0;
    while (rows.Next()) {
      CallTotals& totals = TakeRow(rows);
      AddSums(totals, rows);
      const uint64_t min = rows.Number();
      totals.durations.Cover(min, rows.Number());
      beyond_window += rows.Number();
    }
    if (beyond_window > 0) {
      scope_.warnings.emplace_back(
          "some chunks were loaded with --min-duration, and their totals are by the minute, so the "
          "report includes calls from up to a minute beyond --since or --until");
    }
    WEFT_TRY_VALUE(buckets,
                   Select("bucket, sum(bucket_count)",
                          table + " ARRAY JOIN buckets AS bucket, counts AS bucket_count " + where,
                          ", bucket"));
    while (buckets.Next()) {
      CallTotals& totals = TakeRow(buckets);
      const uint64_t bucket = buckets.Number();
      totals.durations.AddMany(bucket, buckets.Number());
    }
    return {};
  }

  Result<> AddChosenCalls() {
    WEFT_TRY_VALUE(batches, scope_.Batches(Table::kCalls));
    const std::string calls =
        fmt::format("{} WHERE {} AND {} AND {}", scope_.database().NameOf(Table::kCalls), batches,
                    grouping_.condition(), scope_.CallsCondition());
    if (grouping_.is_by_argument()) WEFT_TRY(grouping_.FindValues(calls));
    return AddCalls(calls, true);
  }

  // As analysis::AddCall does. If `is_partial`, a call may be taken without those of its function
  // within it, or without its earlier stretches, so what its row says of them does not hold.
  Result<> AddCalls(const std::string& calls, bool is_partial) {
    const bool has_filter = scope_.selectors().local.filter.has_value();
    const bool splits_recursion = has_filter || grouping_.is_by_argument();
    const std::string in_stretches =
        is_partial ? fmt::format("({} OR outcome IN ('suspended', 'left'))", HasFlag(kResumed))
                   : "(0 = 1)";
    const std::string recursive = splits_recursion ? HasFlag(kRecursive) : "(0 = 1)";
    const std::string is_last =
        fmt::format("(outcome != 'suspended' AND NOT {})", HasFlag(kWasLeft));
    WEFT_TRY_VALUE(
        rows,
        Select(fmt::format(
                   "countIf({counts} AND NOT {in_stretches}), countIf(outcome = 'threw'), "
                   "sumIf(toUInt64(duration - nested), NOT {recursive}), sum(self), sum(duration), "
                   "countIf({is_last} AND {lower_bound}), countIf({is_last} AND entry_class = 0), "
                   "countIf({counts_gap} AND NOT {in_stretches}), max(duration + earlier), "
                   "{bucket} AS bucket, countIf({sample}), "
                   "minIf(duration + earlier, {sample}), maxIf(duration + earlier, {sample}), "
                   "countIf({in_stretches}), countIf({recursive})",
                   fmt::arg("counts", HasFlag(kCounts)), fmt::arg("in_stretches", in_stretches),
                   fmt::arg("recursive", recursive), fmt::arg("is_last", is_last),
                   fmt::arg("lower_bound", HasFlag(kLowerBound)),
                   fmt::arg("counts_gap", HasFlag(kCountsGap)), fmt::arg("bucket", kBucket),
                   fmt::arg("sample", is_last + " AND entry_class != 0")),
               calls, ", bucket"));
    uint64_t stretch_rows = 0;
    uint64_t recursive_rows = 0;
    while (rows.Next()) {
      CallTotals& totals = TakeRow(rows);
      AddSums(totals, rows);
      const auto [bucket, count, min, max] =
          std::array{rows.Number(), rows.Number(), rows.Number(), rows.Number()};
      totals.durations.AddMany(bucket, count);
      if (count > 0) totals.durations.Cover(min, max);
      stretch_rows += rows.Number();
      recursive_rows += rows.Number();
    }
    if (stretch_rows > 0) WEFT_TRY(AddStretches(calls + " AND " + in_stretches));
    if (recursive_rows == 0) return {};
    return AddRecursion(calls + " AND " + recursive);
  }

  // A coroutine or a fiber counts once, whichever of its stretches are taken.
  Result<> AddStretches(const std::string& calls) {
    WEFT_TRY_VALUE(rows,
                   Select(fmt::format("uniqExactIf({0}, entry_class != 0), uniqExactIf({0}, {1})",
                                      "cityHash64(process, start - age, args)", HasFlag(kSpansGap)),
                          calls));
    while (rows.Next()) {
      CallTotals& totals = TakeRow(rows);
      totals.calls += rows.Number();
      totals.across_gaps += rows.Number();
    }
    return {};
  }

  // The time that a thread's calls cover together is the same however their starts and their ends
  // are paired, so both are sorted, and each pair counts from the end before it.
  Result<> AddRecursion(const std::string& calls) {
    WEFT_TRY_VALUE(
        rows, scope_.database().client().Select(fmt::format(
                  "SELECT function_id, group_key, sum(arraySum(arrayMap("
                  "(s, e, before) -> toUInt64(e - greatest(s, before)), "
                  "starts, ends, arrayPushFront(arrayPopBack(ends), toUInt64(0))))) FROM "
                  "(SELECT function_id, {} AS group_key, arraySort(groupArray(start)) AS starts, "
                  "arraySort(groupArray(start + duration)) AS ends FROM {} "
                  "GROUP BY function_id, group_key, process, tid) GROUP BY function_id, group_key",
                  grouping_.key(), calls)));
    while (rows.Next()) {
      CallTotals& totals = TakeRow(rows);
      totals.total += rows.Number();
    }
    return {};
  }

  Scope& scope_;
  Grouping grouping_;
  std::map<std::pair<uint32_t, std::string>, analysis::ReportRow> rows_;
};

}  // namespace

Result<std::vector<analysis::ReportRow>> ReportFleet(Scope& scope, const std::string& by) {
  WEFT_TRY_VALUE(grouping, Grouping::Create(scope, by));
  return Reporter(scope, std::move(grouping)).Run();
}

}  // namespace weft::fleet
