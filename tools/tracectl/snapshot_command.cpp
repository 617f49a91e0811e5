#include "tracectl/session_command.h"
#include "tracectl/session_text.h"

namespace weft::tracectl {
namespace {

class Snapshot : public SessionCommand {
 public:
  Snapshot() : SessionCommand("snapshot", "Write what a flight recorder holds, or say where to") {}

 private:
  std::vector<Option> OwnOptions() override {
    return where_.With({
        ChoiceOption("action", {"record", "add-output", "list-output", "del-output"}, "What to do",
                     action_),
        TextOption("place", "DIR|URL|ID", "Where to write; for del-output, which output",
                   where_.place),
        SessionOption(),
        TextOption("-n,--name", "NAME", "The start of each snapshot's folder name", name_),
        SizeOption("-m,--max-size", "Keep only the newest events, up to this size", max_size_),
    });
  }

  Result<> Act() override {
    if (action_.empty())
      return Fail("say what to do: record, add-output, list-output or del-output");
    if (action_ == "list-output") return List();
    if (action_ == "del-output") {
      if (where_.place.empty() && name_.empty()) return Fail("give the output's id or name");
      return Do(control::RemoveSnapshotOutput{name_.empty() ? where_.place : name_});
    }
    WEFT_TRY_VALUE(destination, where_.Parse());
    if (destination.is_relay()) {
      WEFT_TRY_VALUE(state, Describe());
      WEFT_TRY(CheckDestination(state.config, destination));
    }
    const control::SnapshotOutput output{0, name_, destination, max_size_.value_or(0)};
    if (action_ == "record") return Do(control::RecordSnapshot{output});
    return destination.is_nowhere() ? Fail("give a folder or a URL")
                                    : Do(control::AddSnapshotOutput{output});
  }

  Result<> List() {
    WEFT_TRY_VALUE(state, Describe());
    if (!state.config.is_snapshot)
      return Fail("{} was not created with --snapshot", state.config.name);
    const std::optional<control::SnapshotOutput>& output = state.config.snapshot_output;
    if (!json_) Print("Snapshot output list for session " + state.config.name);
    if (!json_) Print("    " + (output ? TextOf(*output) : "None"));
    if (json_ && output) Print(control::ToJson(*output));
    return {};
  }

  std::string action_;
  std::string name_;
  std::optional<uint64_t> max_size_;
  DestinationOptions where_;
};

}  // namespace

std::unique_ptr<Command> MakeSnapshotCommand() { return std::make_unique<Snapshot>(); }

}  // namespace weft::tracectl
