#include <sys/stat.h>
#include <unistd.h>

#include "analysis/event_printer.h"
#include "tracectl/reading_command.h"

namespace weft::tracectl {
namespace {

class PrintCommand : public ReadingCommand {
 public:
  PrintCommand() : ReadingCommand("print", "Show a trace's events in time order") {}

 private:
  std::vector<Option> OwnOptions() override { return {JsonOption()}; }

  Result<> Read(ctf::Trace& trace, const analysis::Selection& selection) override {
    analysis::EventPrinter printer(trace.catalog, selection, json(), Output(),
                                   [this](std::string_view words) {
                                     EndProgress();
                                     PrintMessage(words);
                                   });
    ctf::ReadOptions options = selection.read_options();
    // Through a pipe, the lines may be going to the same screen.
    struct stat output{};
    if (fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode)) {
      options.on_progress = Progress();
    }
    ctf::ReadEvents(trace, options, printer);
    if (trace.catalog.classes.empty()) ReportNothing(trace, "events");
    return {};
  }
};

}  // namespace

std::unique_ptr<Command> MakePrintCommand() { return std::make_unique<PrintCommand>(); }

}  // namespace weft::tracectl
