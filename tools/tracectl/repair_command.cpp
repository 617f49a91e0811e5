#include <csignal>

#include "analysis/call_text.h"
#include "analysis/trace_time.h"
#include "base/terminal_text.h"
#include "ctf/repair.h"
#include "tracectl/reading_command.h"

namespace weft::tracectl {
namespace {

class RepairCommand : public Command {
 public:
  RepairCommand() : Command("repair", "Make a cut-off or damaged trace readable") {}

  std::vector<Option> Options() override {
    return {TextOption("trace", "DIR", "The trace, or a folder of traces (default: weft.trace)",
                       folder_),
            FlagOption("-n,--dry-run", "Say what would be done, and change nothing", dry_run_)};
  }

  Result<int> Run() override {
    std::signal(SIGXFSZ, SIG_IGN);
    WEFT_TRY_VALUE(folders, ctf::FindTraceFolders(folder_));
    int status = 0;
    for (const std::string& folder : folders) {
      const Result<ctf::RepairReport> report = ctf::RepairTrace(folder, dry_run_);
      if (report) {
        Show(folder, *report);
      } else {
        PrintMessage(report.error().message);
        status = 1;
      }
    }
    return status;
  }

 private:
  void Show(const std::string& folder, const ctf::RepairReport& report) const {
    for (const ctf::Damage& damage : report.mended) fmt::print("{}\n", Printable(damage.Message()));
    const bool was_whole = report.mended.empty() && report.indexes_rebuilt == 0;
    std::string line = fmt::format("{} {}: {}, {} lost", folder,
                                   was_whole  ? "is whole"
                                   : dry_run_ ? "can be repaired"
                                              : "is repaired",
                                   analysis::Counted(report.events, "event"), report.lost);
    if (report.cut_off_after) {
      analysis::AppendSeconds(line.append("; events after +"), *report.cut_off_after);
      line += "s may be missing";
    }
    fmt::print("{}\n", Printable(line));
    for (const std::string& file : report.stray_files) {
      PrintMessage(fmt::format("babeltrace2 refuses the trace until {} is moved out of it", file));
    }
  }

  std::string folder_ = "weft.trace";
  bool dry_run_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeRepairCommand() { return std::make_unique<RepairCommand>(); }

}  // namespace weft::tracectl
