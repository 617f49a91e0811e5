#include "base/units.h"
#include "consumer/drain_job.h"
#include "recording/launch.h"
#include "sdt/module_files.h"
#include "tracectl/capture_options.h"
#include "tracectl/stm_commands.h"

namespace weft::tracectl {
namespace {

class StmDrain : public Command {
 public:
  StmDrain() : Command("stm drain", "Save what the STM's sink holds, with its schema") {}

  std::vector<Option> Options() override {
    return ChoiceOptions(
        job_.choice,
        {TextOption("-o,--output", "RAW",
                    "Where to write; an older capture moves to RAW.old (weft.stm)", job_.path),
         FlagOption("--follow", "Wait for Ctrl-C first", job_.follows),
         DurationOption("--duration", "Wait this long first", job_.duration),
         DurationOption("--every", "While waiting, also drain this often; each time leaves a gap",
                        job_.period),
         PatternsOption("-e,--event", "Of a command, take these events or functions (all)",
                        patterns_),
         PatternsOption("-x,--exclude", "Leave these out", exclusions_),
         TextOption("-f,--filter", "EXPR", "Take only what matches", filter_)});
  }

  std::vector<std::string>* TrailingWords() override { return &job_.command; }

  std::string Details() const override {
    return "After `tracectl use-hardware stm`, it takes what has been recorded so far. Otherwise\n"
           "it sets the hardware up, waits for Ctrl-C, and puts it back as it was. With a "
           "command,\n"
           "it records that through the STM first, and exits with its status.\n";
  }

  Result<int> Run() override {
    if (job_.command.empty() && !(patterns_.empty() && exclusions_.empty() && filter_.empty()))
      return Fail("-e, -x and -f go with a command, after --");
    if (!job_.command.empty() && (job_.follows || job_.duration))
      return Fail("--follow and --duration do not go with a command, whose end is waited for");
    if (!CheckFilter(filter_)) return 1;
    if (const Result<> runnable =
            job_.command.empty() ? Result<>() : recording::CheckRunnable(job_.command[0]);
        !runnable) {
      PrintMessage(runnable.error().message + "; the capture's name follows -o");
      return runnable.error().system_code == ENOENT ? 127 : 126;
    }
    sdt::ProcModuleFinder finder;
    job_.options.rules = MakeRules(patterns_, exclusions_, filter_);
    job_.options.module_finder = &finder;
    job_.options.on_notice = PrintMessage;
    WEFT_TRY_VALUE(state, PrepareStmState());
    WEFT_TRY_VALUE(done, stm::RunDrainJob(state, job_));
    PrintMessage(fmt::format("{} from {} in {}; `tracectl stm convert {}` makes a trace of it",
                             FormatSize(done.bytes), done.source, job_.path, job_.path));
    return done.status;
  }

 private:
  stm::DrainJob job_{.path = "weft.stm"};
  std::vector<std::string> patterns_;
  std::vector<std::string> exclusions_;
  std::string filter_;
};

}  // namespace

std::unique_ptr<Command> MakeStmDrainCommand() { return std::make_unique<StmDrain>(); }

}  // namespace weft::tracectl
