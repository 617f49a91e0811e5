#include "analysis/call_builder.h"
#include "analysis/slowest_text.h"
#include "tracectl/reading_command.h"

namespace weft::tracectl {
namespace {

constexpr uint64_t kDefaultCount = 10;
constexpr uint64_t kMaxCount = 100'000;
// Room for the calls that last as long as their threads, beyond the default count.
constexpr uint64_t kMaxLifelong = 200;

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
    const bool brief_lifelong = !count_ && !selection.chooses_calls();
    analysis::SlowestCalls finder(trace.catalog, count_.value_or(kDefaultCount),
                                  brief_lifelong ? kMaxLifelong : 0);
    analysis::VisitCalls(trace, selection, finder, Progress());
    std::vector<analysis::SlowCall> calls = finder.Take();

    size_t shown = 0;
    for (uint64_t left = count_.value_or(kDefaultCount); left > 0 && shown < calls.size();
         ++shown) {
      if (!brief_lifelong || !calls[shown].is_lifelong) --left;
    }
    calls.resize(shown);

    analysis::CallFormatter formatter(trace.catalog, wide());
    if (calls.empty()) {
      ReportNothing(trace, "calls");
    } else if (json()) {
      ShowSlowestJson(calls, formatter, Output());
    } else {
      ShowSlowest(calls, brief_lifelong, formatter, Output());
    }
    ReportLosses(trace);
    return {};
  }

  std::optional<uint64_t> count_;
};

}  // namespace

std::unique_ptr<Command> MakeSlowestCommand() { return std::make_unique<SlowestCommand>(); }

}  // namespace weft::tracectl
