// The selectors of one question, bound to a fleet.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/class_table.h"
#include "analysis/selection.h"
#include "fleet/database.h"

namespace weft::fleet {

// As the user typed them. What is empty selects everything.
struct FleetSelectors {
  analysis::Selectors local;
  std::vector<std::string> hosts;   // Globs.
  std::vector<std::string> builds;  // The starts of build ids.
};

// The chunks of the selected hosts and times.
struct Coverage {
  uint64_t with_gaps = 0;
  uint64_t lost = 0;
  uint64_t damaged = 0;
  uint64_t limited = 0;       // Those whose fast calls have no rows.
  uint64_t min_duration = 0;  // The highest of theirs.
};

// Times are nanoseconds since the Unix epoch. A call is selected by its start, and is never cut.
class Scope {
 public:
  // `database` outlives the scope.
  static Result<Scope> Bind(const Database& database, const FleetSelectors& selectors);

  const Database& database() const { return *database_; }
  const FleetSelectors& selectors() const { return selectors_; }
  const Coverage& coverage() const { return coverage_; }
  uint64_t since() const { return since_; }
  uint64_t until() const { return until_; }
  bool has_window() const { return since_ != 0 || until_ != kEndOfTime; }

  // The fleet's classes of calls. Its start is that of the hosts' first chunk. Its processes are
  // whichever an answer has added.
  Catalog& catalog() { return catalog_; }
  const Catalog& catalog() const { return catalog_; }
  const std::vector<uint64_t>& class_ids() const { return class_ids_; }
  bool TakesFunctionOf(uint32_t class_index) const { return classes_[class_index].selected; }
  // These give analysis::kNone for 0, and for what was first loaded after Bind.
  uint32_t ClassIndex(uint64_t id) const;
  uint32_t FunctionIndex(uint64_t id) const;

  // A condition on `table` for the rows that count, of the selected hosts, in batches that reach
  // into the selected times. `also` is as for Database::CurrentBatches.
  Result<std::string> Batches(Table table, std::string_view also = "1") const;
  // The same, for any times.
  Result<std::string> BatchesWhere(Table table, std::string_view load_condition,
                                   std::string_view batch_condition) const;
  // -e, -x, --pid and --build, for calls and totals.
  const std::string& totals_condition() const { return totals_condition_; }
  // Those and all the others, for calls.
  std::string CallsCondition() const;

  // An answer had a function or a call that was first loaded, or replaced, after Bind.
  void NoteChange();

  // Lines for the user.
  std::vector<std::string> warnings;

 private:
  static constexpr uint64_t kEndOfTime = INT64_MAX;

  Result<> BindTimes();
  Result<> FetchCoverage();
  Result<> FetchClasses();
  Result<> BindFunctions();
  Result<> BindFilter();
  std::string LoadCondition() const;

  const Database* database_ = nullptr;
  FleetSelectors selectors_;
  Coverage coverage_;
  uint64_t since_ = 0;
  uint64_t until_ = kEndOfTime;
  Catalog catalog_;
  analysis::ClassTable classes_;
  std::vector<uint64_t> class_ids_;
  std::unordered_map<uint64_t, uint32_t> class_indexes_;
  std::unordered_map<uint64_t, uint32_t> function_indexes_;
  std::string host_condition_ = "1";
  std::string totals_condition_ = "1";
  std::string filter_condition_ = "1";
};

// Whether a call's `flags` has any of these.
std::string HasFlag(unsigned flags);

}  // namespace weft::fleet
