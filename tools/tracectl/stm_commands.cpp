#include "tracectl/stm_commands.h"

#include <algorithm>

#include "base/units.h"
#include "control/paths.h"

namespace weft::tracectl {
namespace {

// Only there to be asked: `stm drain` and the others are commands of their own.
class Stm : public Command {
 public:
  Stm() : Command("stm", "Get traces out of Arm's System Trace Macrocell") {}

  std::vector<Option> Options() override {
    return {ChoiceOption("action", {"drain", "convert", "schema", "selftest"},
                         "Each has its own --help", action_)};
  }
  std::string Details() const override {
    return "  tracectl use-hardware stm           # with --model, no board is needed\n"
           "  tracectl record -- ./server         # or start a session\n"
           "  tracectl stm drain -o server.stm\n"
           "  tracectl stm convert server.stm     # to weft.trace\n"
           "  tracectl use-hardware none\n";
  }
  Result<int> Run() override {
    return Fail("say what to do: drain, convert, schema or selftest (see tracectl stm --help)");
  }

 private:
  std::string action_;
};

}  // namespace

std::vector<Option> ChoiceOptions(stm::Choice& choice, std::vector<Option> others) {
  std::vector<Option> options = {
      FlagOption("--model", "Use the software model of an STM, which needs no board",
                 choice.is_model),
      TextOption("--device", "NAME", "Which STM, as in /sys/class/stm", choice.device),
      TextOption("--sink", "NAME", "Which sink (the one in use, or else an ETR, an ETF or an ETB)",
                 choice.sink),
      {"--buffer-size", "SIZE", "That of an ETR (64M), or of the model's sink (4G, as it fills)",
       false,
       [&choice](const std::string& text) -> Result<> {
         WEFT_TRY_VALUE(size, ParseSize(text));
         choice.buffer_size = std::max<uint64_t>(size, 1);
         return {};
       }},
      ChoiceOption("--mode", {"invariant", "guaranteed"},
                   "On a full FIFO, drop (for hardware) or stall the CPU (for the model)",
                   choice.mode),
      {"--channels", "N", "The most that one process takes (1024)", false,
       [&choice](const std::string& text) -> Result<> {
         std::optional<uint64_t> count;
         WEFT_TRY(NumberOption("", "", "", count).take(text));
         if (*count == 0 || *count > abi::stm::kMaxLanes)
           return Fail("it must be from 1 to {}", abi::stm::kMaxLanes);
         choice.channels = *count;
         return {};
       }},
      TextOption("--model-faults", "LIST",
                 "What the model does wrong: drop=CHANCE, migrate, gray, stopped, seed=N",
                 choice.faults),
  };
  others.insert(others.end(), options.begin(), options.end());
  return others;
}

Result<stm::State> PrepareStmState() {
  const std::string folder = control::DaemonFolder();
  WEFT_TRY(control::PrepareDaemonFolder(folder));
  return stm::State(folder);
}

void AddStmCommands(std::vector<std::unique_ptr<Command>>& commands) {
  commands.push_back(MakeUseHardwareCommand());
  commands.push_back(std::make_unique<Stm>());
  commands.push_back(MakeStmDrainCommand());
  commands.push_back(MakeStmConvertCommand());
  commands.push_back(MakeStmSchemaCommand());
  commands.push_back(MakeStmSelftestCommand());
}

}  // namespace weft::tracectl
