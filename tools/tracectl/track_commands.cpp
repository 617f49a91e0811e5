#include "control/attribute_values.h"
#include "tracectl/session_command.h"

namespace weft::tracectl {
namespace {

class Track : public SessionCommand {
 public:
  explicit Track(bool remove)
      : SessionCommand(remove ? "untrack" : "track",
                       remove ? "Take processes, users or groups off a session's list"
                              : "Record only the processes, users or groups on a list"),
        remove_(remove) {}

 private:
  Option Attribute(const std::string& attribute, std::string help) {
    return {(attribute == "pid" ? "-p,--" : "--") + attribute,
            "ID[,ID]",
            std::move(help),
            true,
            [this, attribute](const std::string& text) {
              lists_.emplace_back(attribute, text);
              return Result<>();
            },
            true};
  }

  std::vector<Option> OwnOptions() override {
    return WithDomain(
        {Attribute("vpid", "Process ids, as the processes see them"),
         Attribute("vuid", "Users, by id or name"), Attribute("vgid", "Groups"),
         Attribute("pid", "With -k: process ids as the daemon sees them"),
         Attribute("uid", "With -k: users, likewise"),
         Attribute("gid", "With -k: groups, likewise"),
         FlagOption("-a,--all", "Every value of the attributes given without one", all_)});
  }

  Result<> Act() override {
    WEFT_TRY_VALUE(domain, ChosenDomain());
    if (lists_.empty()) return Fail("give an attribute, as in --vpid 4242 or --vpid --all");
    std::vector<control::Track> orders;
    for (auto [attribute, list] : lists_) {
      if (user_ && attribute == "pid") attribute = "vpid";  // As in LTTng.
      const std::vector<std::string> values = SplitList(list);
      if (values.empty() && !all_) return Fail("--{} needs values, or --all", attribute);
      if (values.empty()) orders.push_back({domain, attribute, std::nullopt, remove_});
      for (const std::string& text : values) {
        WEFT_TRY_VALUE(value, control::ParseAttribute(attribute, text));
        orders.push_back({domain, attribute, value, remove_});
      }
    }
    for (const control::Track& order : orders) WEFT_TRY(Do(order));
    return {};
  }

  bool remove_;
  bool all_ = false;
  std::vector<std::pair<std::string, std::string>> lists_;
};

}  // namespace

void AddTrackCommands(std::vector<std::unique_ptr<Command>>& commands) {
  commands.push_back(std::make_unique<Track>(false));
  commands.push_back(std::make_unique<Track>(true));
}

}  // namespace weft::tracectl
