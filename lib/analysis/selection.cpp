#include "analysis/selection.h"

#include <algorithm>
#include <set>

#include "analysis/trace_time.h"

namespace weft::analysis {

Result<Selection> Selection::Bind(const Selectors& selectors, const Catalog& catalog) {
  Selection selection(catalog);
  ctf::ReadOptions& options = selection.read_options_;
  if (!selectors.since.empty()) {
    const Result<uint64_t> time = ParseTraceTime(selectors.since, catalog);
    if (!time) return Fail("--since: {}", time.error().message);
    options.since = *time;
  }
  if (!selectors.until.empty()) {
    const Result<uint64_t> time = ParseTraceTime(selectors.until, catalog);
    if (!time) return Fail("--until: {}", time.error().message);
    options.until = *time;
  }
  if (options.since > options.until) {
    return Fail("--since {} is later than --until {}", selectors.since, selectors.until);
  }
  if (options.since > catalog.end_time || options.until < catalog.start_time) {
    selection.warnings_.push_back(fmt::format(
        "that time is outside the trace, which runs from {} to {}",
        FormatWallTime(catalog.start_time, catalog), FormatWallTime(catalog.end_time, catalog)));
  }
  selection.BindClasses(selectors);
  selection.BindProcesses(selectors.pids);
  selection.tids_ = selectors.tids;
  std::ranges::sort(selection.tids_);
  return selection;
}

void Selection::BindClasses(const Selectors& selectors) {
  std::vector<const EventClass*> taken;
  for (const EventClass& event : catalog_->classes) {
    const bool takes = selectors.events.Selects(event);
    left_out_.push_back(takes ? 0 : 1);
    if (takes) taken.push_back(&event);
    if (selectors.filter) filters_.push_back(filter::EventFilter::Bind(*selectors.filter, event));
  }
  for (const std::string& pattern : selectors.events.include) {
    const auto named = [&](const EventClass& event) { return PatternNamesEvent(pattern, event); };
    if (std::ranges::none_of(catalog_->classes, named)) {
      warnings_.push_back(fmt::format(
          "no event in this trace matches '{}'; tracectl info --events lists them", pattern));
    }
  }
  if (!selectors.filter || taken.empty()) return;
  for (const filter::Diagnostic& diagnostic : filter::Audit(*selectors.filter, taken)) {
    std::ranges::move(diagnostic.Lines(selectors.filter->source()), std::back_inserter(warnings_));
  }
}

void Selection::BindProcesses(const std::vector<int32_t>& pids) {
  if (pids.empty()) return;
  const std::set<int32_t> wanted(pids.begin(), pids.end());
  std::set<int32_t> missing = wanted;
  for (const ProcessInfo& process : catalog_->processes) {
    read_options_.processes.push_back(wanted.contains(process.pid));
    missing.erase(process.pid);
  }
  for (const int32_t pid : missing) {
    warnings_.push_back(fmt::format("this trace has no process {}; tracectl info lists them", pid));
  }
}

bool Selection::TakesThread(int32_t tid) const {
  return tids_.empty() || std::ranges::binary_search(tids_, tid);
}

bool Selection::PassesFilter(const Event& event) const {
  if (filters_.empty()) return true;
  const filter::EventFilter& filter = filters_[event.class_index];
  const ProcessInfo& process = catalog_->processes[event.process];
  return filter.CanMatch() &&
         filter.Matches(event.body(), {process.pid, event.tid, event.cpu, process.name});
}

}  // namespace weft::analysis
