#include "analysis/call_builder.h"
#include "analysis/slowest_text.h"
#include "base/terminal_text.h"
#include "fleet-query/fleet_slowest.h"
#include "tracectl/fleet_options.h"
#include "tracectl/reading_command.h"

namespace weft::tracectl {
namespace {

constexpr uint64_t kDefaultCount = 10;
constexpr uint64_t kMaxCount = 100'000;
// Room for the calls that do not count in an overview.
constexpr uint64_t kOverviewCandidates = 60;
constexpr uint64_t kMaxLifelong = 200;
// So that one function that waits often, as for work, cannot hide the rare slow call of another.
constexpr size_t kOverviewPerFunction = 3;

class SlowestCommand : public ReadingCommand {
 public:
  SlowestCommand()
      : ReadingCommand("slowest", "Show the slowest calls, their callers and where the time went") {
  }

 private:
  std::vector<Option> OwnOptions() override {
    std::vector<Option> options = {
        NumberOption("-n,--limit", "N",
                     "How many (default: 10, beside those that last as long as their threads)",
                     count_),
        ChoiceOption("--by", {"host", "build"}, "ClickHouse: the slowest of each", by_),
        WideOption(), JsonOption()};
    fleet_.AddOptions(options);
    return options;
  }

  std::optional<Result<int>> ReadOtherwise(const std::string& /*source*/,
                                           const analysis::Selectors& selectors) override {
    if (count_ && (*count_ == 0 || *count_ > kMaxCount)) {
      return Fail("--limit must be from 1 to {}; tree --min-duration shows any number", kMaxCount);
    }
    // Calls that the user chose are never passed over.
    is_overview_ = !count_ && by_.empty() && selectors.events.include.empty() && !selectors.filter;
    if (fleet_.is_asked()) {
      return fleet_.Ask(selectors, has_trace(), [this](fleet::Scope& scope) { return Ask(scope); });
    }
    if (!by_.empty()) return Fail("--by is for a fleet; give --clickhouse and its URL");
    return std::nullopt;
  }

  fleet::Ranking ChooseRanking() const {
    if (!is_overview_) return {count_.value_or(kDefaultCount)};
    return {kOverviewCandidates, kMaxLifelong, json() ? SIZE_MAX : kOverviewPerFunction};
  }

  void Show(std::span<const analysis::SlowCall> calls, analysis::CallFormatter& formatter) {
    const auto show = json() ? analysis::ShowSlowestJson : analysis::ShowSlowest;
    show(calls, count_.value_or(kDefaultCount), is_overview_, formatter, Output());
  }

  Result<> Read(ctf::Trace& trace, const analysis::Selection& selection) override {
    const fleet::Ranking ranking = ChooseRanking();
    analysis::SlowestCalls finder(trace.catalog, ranking.count, ranking.spare,
                                  ranking.per_function);
    analysis::VisitCalls(trace, selection, finder, Progress());
    const std::vector<analysis::SlowCall> calls = finder.Take();

    analysis::CallFormatter formatter(trace.catalog, wide());
    if (calls.empty()) {
      ReportNothing(trace, "calls");
    } else {
      Show(calls, formatter);
    }
    ReportLosses(trace, selection);
    return {};
  }

  Result<> Ask(fleet::Scope& scope) {
    WEFT_TRY_VALUE(groups, fleet::FindSlowest(scope, ChooseRanking(), by_));
    if (groups.empty()) PrintMessage("no calls are selected in " + scope.database().Title());
    analysis::CallFormatter formatter(scope.catalog(), wide());
    for (const fleet::SlowGroup& group : groups) {
      if (!by_.empty() && !json()) {
        if (&group != groups.data()) Output().EndLine();
        Output().Append(by_ + "=" + (group.value.empty() ? "<unknown>" : Printable(group.value)),
                        analysis::Style::kHeading);
        Output().EndLine();
      }
      Show(group.calls, formatter);
    }
    return Output().Finish();
  }

  std::optional<uint64_t> count_;
  std::string by_;
  bool is_overview_ = false;
  FleetQuestion fleet_;
};

}  // namespace

std::unique_ptr<Command> MakeSlowestCommand() { return std::make_unique<SlowestCommand>(); }

}  // namespace weft::tracectl
