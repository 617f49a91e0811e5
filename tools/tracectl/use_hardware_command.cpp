#include <cstdio>

#include "base/terminal_text.h"
#include "consumer/set_up.h"
#include "control/paths.h"
#include "schema/value_json.h"
#include "tracectl/stm_commands.h"

namespace weft::tracectl {
namespace {

class UseHardware : public Command {
 public:
  UseHardware()
      : Command("use-hardware", "Send events to trace hardware in place of rings, or stop that") {}

  std::vector<Option> Options() override {
    return ChoiceOptions(
        choice_, {{"hardware", "stm|none", "Without it, says which is in use", false,
                   [this](const std::string& name) -> Result<> {
                     hardware_ = name == "off" || name == "ring" || name == "rings" ? "none" : name;
                     if (hardware_ == "stm" || hardware_ == "none") return {};
                     return Fail("'{}' is not one of stm, none", name);
                   }},
                  FlagOption("--discard", "Throw away what has not been drained", discards_),
                  FlagOption("--json", "One JSON object a line", json_)});
  }

  std::string Details() const override {
    return "It holds for this user's recordings, and for sessions as they start, until `tracectl\n"
           "use-hardware none` or a reboot. See `tracectl stm --help` for the next steps.\n";
  }

  Result<int> Run() override {
    if (hardware_ != "stm" && choice_ != stm::Choice())
      return Fail("those options go with `tracectl use-hardware stm`");
    WEFT_TRY_VALUE(state, PrepareStmState());
    if (hardware_ == "stm")
      WEFT_TRY(stm::TurnOn(state, choice_, control::CacheFolder(), discards_));
    if (hardware_ == "none") WEFT_TRY(stm::TurnOff(state, discards_));
    WEFT_TRY_VALUE(settings, state.Load());
    const bool is_undrained =
        settings && settings->sink_kind != stm::SinkKind::kNone && state.HasNotes();
    const stm::Settings shown = settings.value_or(stm::Settings());
    if (json_ || !General().quiet)
      std::puts((json_ ? Json(shown, is_undrained) : Printable(Text(shown, is_undrained))).c_str());
    if (std::fflush(stdout) != 0) return FailErrno("cannot write the output");
    return 0;
  }

 private:
  static std::string Text(const stm::Settings& settings, bool is_undrained) {
    const std::string text =
        settings.is_on ? fmt::format("Recordings go to {}, with {} stores.", settings.Name(),
                                     settings.IsGuaranteed() ? "guaranteed" : "invariant")
                       : "Recordings go to rings.";
    return text + (is_undrained ? " The STM's sink has events for `tracectl stm drain`." : "");
  }

  static std::string Json(const stm::Settings& settings, bool is_undrained) {
    std::string text = fmt::format(R"({{"hardware":"{}","undrained":{})",
                                   settings.is_on ? "stm" : "none", is_undrained);
    if (!settings.is_on) return text + "}";
    text += fmt::format(R"(,"model":{},"mode":"{}","device":)", settings.choice.is_model,
                        settings.IsGuaranteed() ? "guaranteed" : "invariant");
    AppendJsonString(text, settings.device);
    text += R"(,"sink":)";
    AppendJsonString(text, settings.sink);
    return text + "}";
  }

  std::string hardware_;
  stm::Choice choice_;
  bool discards_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeUseHardwareCommand() { return std::make_unique<UseHardware>(); }

}  // namespace weft::tracectl
