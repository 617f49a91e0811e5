#include <cstdio>

#include "attach/checkup.h"
#include "base/terminal_text.h"
#include "consumer/checkup.h"
#include "control/paths.h"
#include "schema/value_json.h"
#include "tracectl/commands.h"

namespace weft::tracectl {
namespace {

class Doctor : public Command {
 public:
  Doctor() : Command("doctor", "Say what this machine allows, and how to fix what it does not") {}

  std::vector<Option> Options() override {
    return {FlagOption("--json", "One JSON object a line", json_)};
  }

  Result<int> Run() override {
    attach::Checkup checkup = attach::CheckMachine();
    for (Finding& finding : stm::CheckBoard(stm::State(control::DaemonFolder())))
      checkup.findings.push_back(std::move(finding));
    for (const Finding& finding : checkup.findings) {
      constexpr const char* kStates[] = {"ok", "limited", "missing"};
      const char* state = kStates[static_cast<size_t>(finding.state)];
      std::string line;
      if (json_) {
        line = fmt::format(R"({{"check":"{}","state":"{}","detail":)", finding.topic, state);
        AppendJsonString(line, finding.detail);
        line += ",\"fix\":";
        AppendJsonString(line, finding.fix);
        line += "}";
      } else {
        line = fmt::format("{:<9}{:<13}{}", state, finding.topic, Printable(finding.detail));
        if (!finding.fix.empty()) line += fmt::format("\n{:<22}fix: {}", "", finding.fix);
      }
      std::puts(line.c_str());
    }
    if (std::fflush(stdout) != 0) return FailErrno("cannot write the findings");
    if (!checkup.can_build && !checkup.can_attach)
      return Fail("here, Weft can neither build programs with probes nor attach to others");
    return 0;
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeDoctorCommand() { return std::make_unique<Doctor>(); }

}  // namespace weft::tracectl
