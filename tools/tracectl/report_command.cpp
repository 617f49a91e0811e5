#include "analysis/call_builder.h"
#include "analysis/report_table.h"
#include "fleet-query/fleet_report.h"
#include "tracectl/fleet_options.h"
#include "tracectl/reading_command.h"

namespace weft::tracectl {
namespace {

class ReportCommand : public ReadingCommand {
 public:
  ReportCommand()
      : ReadingCommand("report", "Show calls, times and percentiles for each function") {}

 private:
  std::vector<Option> OwnOptions() override {
    std::vector<Option> options = {
        ChoiceOption("-s,--sort", analysis::SortKeys(), "The order (default: total)",
                     options_.sort),
        NumberOption("-n,--limit", "N", "Show only the first N rows", limit_),
        TextOption("--by", "ARGUMENT",
                   "A row for each value of an argument, as in key or o.tenant; for a fleet, also "
                   "host or build",
                   options_.by),
        TextOption("--diff", "OTHER",
                   "Show what has changed since another trace; for a fleet, another build", other_),
        WideOption(),
        JsonOption()};
    fleet_.AddOptions(options);
    return options;
  }

  std::optional<Result<int>> ReadOtherwise(const std::string& /*source*/,
                                           const analysis::Selectors& selectors) override {
    options_.json = json();
    options_.limit = limit_.value_or(UINT64_MAX);
    if (!fleet_.is_asked()) return std::nullopt;
    return fleet_.Ask(selectors, has_trace(), [this](fleet::Scope& scope) -> Result<> {
      WEFT_TRY(other_.empty() ? ReportFleet(scope) : CompareBuilds(scope));
      return Output().Finish();
    });
  }

  Result<> ReportFleet(fleet::Scope& scope) {
    WEFT_TRY_VALUE(rows, fleet::ReportFleet(scope, options_.by));
    const analysis::CallFormatter formatter(scope.catalog(), wide());
    if (rows.empty()) {
      PrintMessage("no calls are selected in " + scope.database().Title());
    } else {
      ShowReport({&formatter, std::move(rows)}, options_, Output());
    }
    return {};
  }

  Result<> CompareBuilds(fleet::Scope& scope) {
    if (fleet_.builds().empty()) {
      return Fail(
          "with --clickhouse, --diff compares two builds, as in --build NEW --diff OLD; "
          "report --by build lists them");
    }
    WEFT_TRY_VALUE(other_build, ParseBuild(other_));
    fleet::FleetSelectors selectors = scope.selectors();
    selectors.builds = {other_build};
    WEFT_TRY_VALUE(other, fleet::Scope::Bind(scope.database(), selectors));
    WEFT_TRY_VALUE(rows, fleet::ReportFleet(scope, options_.by));
    WEFT_TRY_VALUE(other_rows, fleet::ReportFleet(other, options_.by));
    if (rows.empty() || other_rows.empty()) {
      return Fail("no calls of the build {} are selected; report --by build lists the builds",
                  rows.empty() ? fleet_.builds()[0] : other_build);
    }
    const analysis::CallFormatter formatter(scope.catalog(), wide());
    const analysis::CallFormatter other_formatter(other.catalog(), wide());
    ShowReportDiff({&formatter, std::move(rows)}, {&other_formatter, std::move(other_rows)},
                   options_, Output());
    return {};
  }

  Result<std::vector<analysis::ReportRow>> Rows(ctf::Trace& trace,
                                                const analysis::Selection& selection) {
    if (options_.by.empty()) {
      analysis::FunctionReport report(trace.catalog);
      analysis::VisitCalls(trace, selection, report, Progress());
      return report.TakeRows();
    }
    WEFT_TRY_VALUE(report, analysis::ArgumentReport::Create(trace.catalog, options_.by));
    analysis::VisitCalls(trace, selection, report, Progress());
    return report.TakeRows();
  }

  Result<> Read(ctf::Trace& trace, const analysis::Selection& selection) override {
    const analysis::CallFormatter formatter(trace.catalog, wide());
    if (other_.empty()) {
      WEFT_TRY_VALUE(rows, Rows(trace, selection));
      if (rows.empty()) {
        ReportNothing(trace, "calls");
      } else {
        ShowReport({&formatter, std::move(rows)}, options_, Output());
      }
      ReportLosses(trace, selection);
      return {};
    }
    WEFT_TRY_VALUE(other, ctf::OpenTrace(other_));
    WEFT_TRY_VALUE(other_selection, Select(other));
    for (const std::string& warning : other_selection.warnings())
      PrintMessage(fmt::format("in {}: {}", other.folder, warning));
    WEFT_TRY_VALUE(rows, Rows(trace, selection));
    WEFT_TRY_VALUE(other_rows, Rows(other, other_selection));
    const analysis::CallFormatter other_formatter(other.catalog, wide());
    ShowReportDiff({&formatter, std::move(rows)}, {&other_formatter, std::move(other_rows)},
                   options_, Output());
    ReportLosses(trace, selection);
    ReportLosses(other, other_selection);
    ReportState(other);
    return {};
  }

  analysis::ReportOptions options_;
  std::optional<uint64_t> limit_;
  std::string other_;
  FleetQuestion fleet_;
};

}  // namespace

std::unique_ptr<Command> MakeReportCommand() { return std::make_unique<ReportCommand>(); }

}  // namespace weft::tracectl
