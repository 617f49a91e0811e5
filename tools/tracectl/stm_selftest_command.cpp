#include <cstdio>
#include <filesystem>

#include "base/terminal_text.h"
#include "consumer/board.h"
#include "selftest/selftest.h"
#include "tracectl/stm_commands.h"

namespace weft::tracectl {
namespace {

class StmSelftest : public Command {
 public:
  StmSelftest() : Command("stm selftest", "Check an STM end to end, and measure an event's cost") {}

  std::vector<Option> Options() override {
    std::vector<Option> options = ChoiceOptions(choice_, {});
    // They are the drain's, which gets them as they were typed.
    for (Option& option : options) {
      option.take = [this, option](const std::string& value) {
        selftest_.drain_options.push_back(option.names +
                                          (option.value_name.empty() ? "" : "=" + value));
        return option.take(value);
      };
    }
    options.push_back(TextOption("--program", "FILE",
                                 "A build of share/weft/stm-selftest.c, where there is no compiler",
                                 selftest_.program));
    return options;
  }

  Result<int> Run() override {
    WEFT_TRY_VALUE(state, PrepareStmState());
    WEFT_TRY_VALUE(settings, state.Load());
    // With --model, it has a sink of its own.
    if (!choice_.is_model && settings && state.HasNotes()) {
      return Fail(
          "{} has not been drained, and the test would empty it; run `tracectl stm drain` first",
          settings->Name());
    }
    if (!choice_.is_model && !(settings && settings->is_on))
      WEFT_TRY(stm::FindDevice(choice_.device));
    selftest_.has_own_home = choice_.is_model;
    selftest_.tracectl = std::filesystem::read_symlink("/proc/self/exe");
    selftest_.show = [](std::string_view state, std::string_view topic, const std::string& detail) {
      std::puts(fmt::format("{:<8}{:<9}{}", state, topic, Printable(detail)).c_str());
      std::fflush(stdout);
    };
    WEFT_TRY_VALUE(is_well, stm::RunSelftest(selftest_));
    if (!is_well) return Fail("the test has failed; `tracectl doctor` checks the STM's set-up");
    return 0;
  }

 private:
  stm::Choice choice_;
  stm::Selftest selftest_;
};

}  // namespace

std::unique_ptr<Command> MakeStmSelftestCommand() { return std::make_unique<StmSelftest>(); }

}  // namespace weft::tracectl
