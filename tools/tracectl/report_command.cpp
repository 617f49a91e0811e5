#include "analysis/call_builder.h"
#include "analysis/report_table.h"
#include "tracectl/reading_command.h"

namespace weft::tracectl {
namespace {

class ReportCommand : public ReadingCommand {
 public:
  ReportCommand()
      : ReadingCommand("report", "Show calls, times and percentiles for each function") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {ChoiceOption("-s,--sort", analysis::SortKeys(), "The order (default: total)",
                         options_.sort),
            NumberOption("-n,--limit", "N", "Show only the first N rows", limit_),
            TextOption("--by", "ARGUMENT",
                       "A row for each value of an argument, as in key or o.tenant", options_.by),
            TextOption("--diff", "OTHER", "Show what has changed since another trace", other_),
            WideOption(),
            JsonOption()};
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
    options_.json = json();
    options_.limit = limit_.value_or(UINT64_MAX);
    const analysis::CallFormatter formatter(trace.catalog, wide());
    if (other_.empty()) {
      WEFT_TRY_VALUE(rows, Rows(trace, selection));
      if (rows.empty()) {
        ReportNothing(trace, "calls");
      } else {
        ShowReport({&formatter, std::move(rows)}, options_, Output());
      }
      ReportLosses(trace);
      return {};
    }
    WEFT_TRY_VALUE(other, ctf::OpenTrace(other_));
    WEFT_TRY_VALUE(other_selection, Select(other));
    WEFT_TRY_VALUE(rows, Rows(trace, selection));
    WEFT_TRY_VALUE(other_rows, Rows(other, other_selection));
    const analysis::CallFormatter other_formatter(other.catalog, wide());
    ShowReportDiff({&formatter, std::move(rows)}, {&other_formatter, std::move(other_rows)},
                   options_, Output());
    ReportLosses(trace);
    ReportLosses(other);
    ReportState(other);
    return {};
  }

  analysis::ReportOptions options_;
  std::optional<uint64_t> limit_;
  std::string other_;
};

}  // namespace

std::unique_ptr<Command> MakeReportCommand() { return std::make_unique<ReportCommand>(); }

}  // namespace weft::tracectl
