#include "analysis/function_report.h"

#include <algorithm>

namespace weft::analysis {
namespace {

// In Call::tag.
constexpr uint64_t kCounted = 1;
constexpr uint64_t kCountedAcrossGap = 2;

[[gnu::always_inline]] inline void Add(CallTotals& totals, const Call& call,
                                       uint64_t time_not_yet_counted) {
  totals.total += time_not_yet_counted;
  totals.self += call.self();
  totals.sum += call.duration();
  if (call.outcome == Outcome::kReturned && !call.resumed && !call.spans_gap && call.has_entry())
      [[likely]] {
    ++totals.calls;
    totals.max = std::max(totals.max, call.duration());
    totals.durations.Add(call.duration());
    return;
  }
  if ((call.tag & kCounted) == 0 && call.has_entry()) ++totals.calls;
  if ((call.tag & kCountedAcrossGap) == 0 && call.spans_gap) ++totals.across_gaps;
  call.tag |= kCounted | (call.spans_gap ? kCountedAcrossGap : 0);
  totals.max = std::max(totals.max, call.running_time());
  if (call.outcome == Outcome::kThrew) ++totals.throws;
  if (call.outcome == Outcome::kSuspended || call.was_left) return;
  if (call.is_lower_bound()) ++totals.lower_bounds;
  if (call.has_entry()) {
    totals.durations.Add(call.running_time());
  } else {
    ++totals.without_entry;
  }
}

}  // namespace

void AddCall(CallTotals& totals, const Call& call, uint64_t time_not_yet_counted) {
  Add(totals, call, time_not_yet_counted);
}

FunctionReport::FunctionReport(const Catalog& catalog)
    : totals_(FunctionTable(catalog.classes).size()) {}

void FunctionReport::OnEnd(const Thread& /*thread*/, std::span<const Call> stack) {
  const Call& call = stack.back();
  if (call.selected) Add(totals_[call.function], call, call.duration() - call.recursive_time);
}

std::vector<ReportRow> FunctionReport::TakeRows() {
  std::vector<ReportRow> rows;
  for (uint32_t function = 0; function < totals_.size(); ++function) {
    if (!totals_[function].empty()) rows.push_back({function, std::move(totals_[function])});
  }
  return rows;
}

Result<ArgumentReport> ArgumentReport::Create(const Catalog& catalog, std::string_view path) {
  ArgumentReport report(catalog, path);
  for (const EventClass& event : catalog.classes)
    report.has_path_.push_back(event.role != EventRole::kPlain && report.path_.IsIn(event));
  if (std::ranges::count(report.has_path_, true) == 0) {
    return Fail("no function in this trace has an argument '{}'; tracectl info --events lists them",
                path);
  }
  return report;
}

uint32_t ArgumentReport::RowFor(uint32_t function, uint32_t class_index, Bytes body) {
  const Value* value = path_.Follow(decoded_.Decode(catalog_->classes[class_index], body));
  key_.assign(reinterpret_cast<const char*>(&function), sizeof function);
  AppendGroupText(key_, value);
  if (rows_.size() >= kMaxRows && !row_by_key_.contains(key_)) key_.resize(sizeof function);
  const auto [known, is_new] = row_by_key_.try_emplace(key_, rows_.size());
  if (is_new) {
    ReportRow& row = rows_.emplace_back(ReportRow{.function = function});
    row.value_text = key_.substr(sizeof function);
    row.value_json = GroupJson(value);
  }
  return known->second;
}

void ArgumentReport::OnEnd(const Thread& thread, std::span<const Call> stack) {
  const Call& call = stack.back();
  uint32_t row = kNone;
  if (call.selected && call.has_entry() && has_path_[call.entry_class]) {
    row = RowFor(call.function, call.entry_class, call.arguments);
  } else if (call.selected && call.exit != nullptr && has_path_[call.exit->class_index]) {
    row = RowFor(call.function, call.exit->class_index, call.exit->body());
  }
  const uint64_t time = cover_.Uncovered(thread, stack, row);
  if (row != kNone) Add(rows_[row].totals, call, time);
}

std::vector<ReportRow> ArgumentReport::TakeRows() {
  std::erase_if(rows_, [](const ReportRow& row) { return row.totals.empty(); });
  return std::move(rows_);
}

}  // namespace weft::analysis
