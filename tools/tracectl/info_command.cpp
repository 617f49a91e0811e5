#include "analysis/trace_summary.h"
#include "tracectl/reading_command.h"

namespace weft::tracectl {
namespace {

class InfoCommand : public ReadingCommand {
 public:
  InfoCommand()
      : ReadingCommand("info", "Check a trace, and show its processes, size and losses") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {FlagOption("--events", "List each kind of event, with its count and fields", events_),
            JsonOption()};
  }

  Result<> Read(ctf::Trace& trace, const analysis::Selection& selection) override {
    analysis::TraceSummary summary(trace, selection);
    ctf::ReadOptions options = selection.read_options();
    options.on_progress = Progress();
    ctf::ReadEvents(trace, options, summary);
    if (events_) {
      summary.ShowEvents(json(), Output());
    } else if (json()) {
      summary.ShowJson(Output());
    } else {
      summary.Show(Output());
    }
    return {};
  }

  bool events_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeInfoCommand() { return std::make_unique<InfoCommand>(); }

}  // namespace weft::tracectl
