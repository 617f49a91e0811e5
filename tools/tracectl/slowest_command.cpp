#include "analysis/call_builder.h"
#include "analysis/slowest_text.h"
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
    return {NumberOption("-n,--limit", "N",
                         "How many (default: 10, beside those that last as long as their threads)",
                         count_),
            WideOption(), JsonOption()};
  }

  Result<> Read(ctf::Trace& trace, const analysis::Selection& selection) override {
    if (count_ && (*count_ == 0 || *count_ > kMaxCount)) {
      return Fail("--limit must be from 1 to {}; tree --min-duration shows any number", kMaxCount);
    }
    // Calls that the user chose are never passed over.
    const bool overview = !count_ && !selection.chooses_calls();
    const uint64_t count = count_.value_or(kDefaultCount);
    analysis::SlowestCalls finder(trace.catalog, overview ? kOverviewCandidates : count,
                                  overview ? kMaxLifelong : 0,
                                  overview && !json() ? kOverviewPerFunction : SIZE_MAX);
    analysis::VisitCalls(trace, selection, finder, Progress());
    const std::vector<analysis::SlowCall> calls = finder.Take();

    analysis::CallFormatter formatter(trace.catalog, wide());
    if (calls.empty()) {
      ReportNothing(trace, "calls");
    } else if (json()) {
      ShowSlowestJson(calls, count, overview, formatter, Output());
    } else {
      ShowSlowest(calls, count, overview, formatter, Output());
    }
    ReportLosses(trace);
    return {};
  }

  std::optional<uint64_t> count_;
};

}  // namespace

std::unique_ptr<Command> MakeSlowestCommand() { return std::make_unique<SlowestCommand>(); }

}  // namespace weft::tracectl
