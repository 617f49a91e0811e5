#include "fleet-query/scope.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/trace_time.h"
#include "base/terminal_text.h"
#include "base/units.h"
#include "ctf/notes.h"
#include "fleet-query/filter_sql.h"
#include "fleet/identity.h"

namespace weft::fleet {
namespace {

using analysis::kNone;
using clickhouse::In;
using clickhouse::Quote;

// Up to this many are listed in a query, which lets the server seek to each.
constexpr size_t kMaxListedBatches = 5000;

uint32_t Find(const std::unordered_map<uint64_t, uint32_t>& indexes, uint64_t id) {
  const auto found = indexes.find(id);
  return found != indexes.end() ? found->second : kNone;
}

template <typename Condition>
std::string AnyOf(const std::vector<std::string>& words, Condition condition) {
  std::vector<std::string> conditions;
  std::ranges::transform(words, std::back_inserter(conditions), condition);
  return conditions.empty() ? "1" : fmt::format("({})", fmt::join(conditions, " OR "));
}

}  // namespace

std::string HasFlag(unsigned flags) { return fmt::format("(bitAnd(flags, {}) != 0)", flags); }

Result<Scope> Scope::Bind(const Database& database, const FleetSelectors& selectors) {
  if (selectors.local.filter) WEFT_TRY(CheckFilter(*selectors.local.filter));
  Scope scope;
  scope.database_ = &database;
  scope.selectors_ = selectors;
  scope.host_condition_ = AnyOf(
      selectors.hosts, [](const std::string& glob) { return clickhouse::Matches("host", glob); });
  WEFT_TRY_VALUE(settings, database.SettingsThatCutAnswers());
  if (!settings.empty()) {
    scope.warnings.push_back(
        fmt::format("calls may be missing, since this ClickHouse user has {}; use another",
                    Printable(fmt::format("{}", fmt::join(settings, ", ")))));
  }
  WEFT_TRY(scope.BindTimes());
  WEFT_TRY(scope.FetchCoverage());
  WEFT_TRY(scope.FetchClasses());
  WEFT_TRY(scope.BindFunctions());
  WEFT_TRY(scope.BindFilter());
  return scope;
}

Result<> Scope::BindTimes() {
  WEFT_TRY_VALUE(rows, database_->client().Select(
                           fmt::format("SELECT count(), min(start), max(finish) FROM {} WHERE {}",
                                       database_->NameOf(Table::kLoads), host_condition_)));
  const bool has_chunks = rows.Next() && rows.Number() > 0;
  catalog_.start_time = rows.Number();
  catalog_.end_time = rows.Number();
  const uint64_t now = WallNow();
  const analysis::Selectors& typed = selectors_.local;
  for (const auto& [name, text, time] : {std::tuple("--since", &typed.since, &since_),
                                         std::tuple("--until", &typed.until, &until_)}) {
    if (text->empty()) continue;
    // A time without a date is today's.
    const Result<uint64_t> parsed = analysis::ParseTraceTime(
        *text, {.start_time = text->starts_with('+') ? catalog_.start_time : now, .end_time = now});
    if (!parsed) return Fail("{}: {}", name, parsed.error().message);
    *time = std::min(*parsed, kEndOfTime);
  }
  if (since_ > until_) return Fail("--since {} is later than --until {}", typed.since, typed.until);
  if (!has_chunks && !selectors_.hosts.empty()) {
    warnings.push_back(fmt::format("no host matches '{}'; report --by host lists them",
                                   fmt::join(selectors_.hosts, "' or '")));
  } else if (has_chunks && (since_ > catalog_.end_time || until_ < catalog_.start_time)) {
    warnings.push_back(fmt::format("that time is outside what is loaded, which runs from {} to {}",
                                   analysis::FormatWallTime(catalog_.start_time, catalog_),
                                   analysis::FormatWallTime(catalog_.end_time, catalog_)));
  }
  return {};
}

// A call that starts before `until` can end in any later chunk.
std::string Scope::LoadCondition() const {
  return fmt::format("{} AND day >= toDate(toDateTime({}), 'UTC') AND finish >= {}",
                     host_condition_, std::min<uint64_t>(since_ / 1'000'000'000, UINT32_MAX),
                     since_);
}

Result<> Scope::FetchCoverage() {
  WEFT_TRY_VALUE(
      rows, database_->client().Select(fmt::format(
                "SELECT countIf(has(batch_tables, {})), sum(lost), countIf(damage != ''), "
                "countIf(min_duration != 0), max(min_duration) FROM ({}) WHERE start <= {}",
                int(Table::kLosses),
                database_->CurrentLoads("chunk, start, lost, damage, min_duration, batch_tables",
                                        LoadCondition()),
                until_)));
  if (rows.Next()) {
    coverage_ = {rows.Number(), rows.Number(), rows.Number(), rows.Number(), rows.Number()};
  }
  return {};
}

Result<> Scope::FetchClasses() {
  WEFT_TRY_VALUE(rows, database_->client().Select(fmt::format(
                           "SELECT class, hex(any(note)) FROM {} WHERE function_id != 0 AND "
                           "day >= toDate(toDateTime({}), 'UTC') GROUP BY class ORDER BY class",
                           database_->NameOf(Table::kClasses),
                           std::min<uint64_t>(since_ / 1'000'000'000, UINT32_MAX))));
  while (rows.Next()) {
    const uint64_t id = rows.Number();
    Result<ctf::Note> note = ctf::DecodeNote(rows.Text());
    auto* declared = note ? std::get_if<ctf::ClassNote>(&*note) : nullptr;
    if (declared == nullptr) {
      return Fail("{} has a class, {}, that this tracectl cannot read; update Weft",
                  database_->Title(), id);
    }
    class_indexes_[id] = class_ids_.size();
    class_ids_.push_back(id);
    catalog_.classes.push_back(std::move(declared->event));
  }
  return {};
}

Result<> Scope::BindFunctions() {
  const analysis::Selectors& typed = selectors_.local;
  WEFT_TRY_VALUE(selection, analysis::Selection::Bind({.events = typed.events}, catalog_));
  classes_.Update(catalog_.classes, selection);
  std::vector<uint64_t> ids[2];  // Of those that are left out, and taken.
  for (uint32_t function = 0; function < classes_.functions().size(); ++function) {
    const uint32_t index = classes_.functions()[function].class_index;
    const uint64_t id = FunctionId(catalog_.classes[index]);
    function_indexes_[id] = function;
    ids[TakesFunctionOf(index) ? 1 : 0].push_back(id);
  }
  for (const std::string& pattern : typed.events.include) {
    const auto named = [&](const EventClass& event) { return PatternNamesEvent(pattern, event); };
    if (std::ranges::any_of(catalog_.classes, named)) continue;
    warnings.push_back(fmt::format("no function in {} matches '{}'; report without -e lists them",
                                   database_->Title(), pattern));
  }

  totals_condition_ = AnyOf(selectors_.builds, [](const std::string& start) {
    return fmt::format("startsWith(build, {})", Quote(start));
  });
  if (!typed.pids.empty()) totals_condition_ += " AND " + In("pid", typed.pids);
  if (!typed.events.include.empty()) {
    totals_condition_ += " AND " + In("function_id", ids[1]);
  } else if (!ids[0].empty()) {
    totals_condition_ += " AND NOT " + In("function_id", ids[0]);
  }
  return {};
}

// A call is taken if its entry or its exit matches. The exit may be another function's.
Result<> Scope::BindFilter() {
  const std::optional<filter::Expression>& expression = selectors_.local.filter;
  if (!expression) return {};
  std::map<std::pair<bool, std::string>, std::vector<uint64_t>> alike;
  std::vector<const EventClass*> taken;
  std::set<uint64_t> functions;
  size_t sql_size = 0;
  bool takes_exits = false;
  for (uint32_t index = 0; index < class_ids_.size(); ++index) {
    const EventClass& event = catalog_.classes[index];
    const bool is_entry = event.role == EventRole::kEntry;
    if (selectors_.local.events.Selects(event)) taken.push_back(&event);
    if (is_entry ? !TakesFunctionOf(index)
                 : !analysis::IsExit(event.role) || event.role == EventRole::kTailReturn) {
      continue;
    }
    WEFT_TRY_VALUE(sql, FilterSql(*expression, event, is_entry ? "args" : "result"));
    if (sql.empty()) continue;
    std::vector<uint64_t>& ids = alike[{is_entry, sql}];
    sql_size += ids.empty() ? sql.size() : 0;
    if (sql_size > kMaxFilterSqlSize) {
      return Fail("--filter takes over {} of SQL for these functions; choose fewer with -e",
                  FormatSize(kMaxFilterSqlSize));
    }
    ids.push_back(class_ids_[index]);
    functions.insert(FunctionId(event));
    takes_exits = takes_exits || !is_entry;
  }
  filter_condition_ = "0 = 1";
  for (const auto& [test, ids] : alike) {
    filter_condition_ += fmt::format(
        " OR ({} AND {})", In(test.first ? "entry_class" : "exit_class", ids), test.second);
  }
  filter_condition_ = "(" + filter_condition_ + ")";
  // It changes nothing, but lets the server pass over the other functions' rows.
  if (!takes_exits) filter_condition_ = In("function_id", functions) + " AND " + filter_condition_;
  if (taken.empty()) return {};
  for (const filter::Diagnostic& diagnostic : filter::Audit(*expression, taken)) {
    std::ranges::move(diagnostic.Lines(expression->source()), std::back_inserter(warnings));
  }
  return {};
}

void Scope::NoteChange() {
  const std::string line = "some calls are left out, since they were being loaded; ask again";
  if (std::ranges::count(warnings, line) == 0) warnings.push_back(line);
}

uint32_t Scope::ClassIndex(uint64_t id) const { return Find(class_indexes_, id); }
uint32_t Scope::FunctionIndex(uint64_t id) const { return Find(function_indexes_, id); }

Result<std::string> Scope::Batches(Table table, std::string_view also) const {
  return BatchesWhere(
      table, LoadCondition(),
      fmt::format("batch_finish >= {} AND batch_start <= {} AND ({})", since_, until_, also));
}

Result<std::string> Scope::BatchesWhere(Table table, std::string_view load_condition,
                                        std::string_view batch_condition) const {
  const std::string query = database_->CurrentBatches(
      load_condition, fmt::format("batch_table = {} AND ({})", int(table), batch_condition));
  WEFT_TRY_VALUE(rows, database_->client().Select(fmt::format("{} ORDER BY batch LIMIT {}", query,
                                                              kMaxListedBatches + 1)));
  std::vector<uint64_t> batches;
  while (rows.Next()) batches.push_back(rows.Number());
  if (batches.size() <= kMaxListedBatches) return In("batch", batches);
  return fmt::format("(batch >= {} AND batch GLOBAL IN ({}))", batches[0], query);
}

std::string Scope::CallsCondition() const {
  std::string condition = totals_condition_;
  if (has_window()) condition += fmt::format(" AND start >= {} AND start <= {}", since_, until_);
  if (!selectors_.local.tids.empty()) condition += " AND " + In("tid", selectors_.local.tids);
  return condition + " AND " + filter_condition_;
}

}  // namespace weft::fleet
