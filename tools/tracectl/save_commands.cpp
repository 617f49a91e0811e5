#include "control/paths.h"
#include "control/saved_files.h"
#include "tracectl/relay_options.h"
#include "tracectl/session_command.h"

namespace weft::tracectl {
namespace {

class Save : public SessionCommand {
 public:
  Save() : SessionCommand("save", "Write sessions' settings to files") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {
        TextOption("session", "SESSION", "The session (all)", session_),
        FlagOption("-a,--all", "Every session", all_),
        TextOption("-o,--output-path", "DIR", "Where to write (~/.config/weft/sessions)", folder_),
        FlagOption("-f,--force", "Replace files", force_), IgnoredOption("--no-triggers", "")};
  }

  Result<> Act() override {
    if (all_) session_.clear();
    if (folder_.starts_with("file://")) folder_.erase(0, 7);
    WEFT_TRY_VALUE(listed, Ask(control::ListSessions{}));
    if (listed.sessions.empty()) Show({.message = "No session found, nothing to do."});
    for (const control::SessionState& state : listed.sessions) {
      const std::string& name = state.config.name;
      const Result<std::string> path = control::SaveSession(state.config, folder_, force_);
      Show(path ? control::Reply{.message = fmt::format("Session {} saved in {}", name, *path),
                                 .session = name,
                                 .location = *path}
                : control::Reply{.status = control::Status::kError,
                                 .message = path.error().message,
                                 .session = name});
    }
    return {};
  }

  std::string folder_ = control::SavedSessionsFolder();
  bool all_ = false;
  bool force_ = false;
};

class Load : public SessionCommand {
 public:
  Load() : SessionCommand("load", "Create sessions from files that Weft or LTTng has saved") {}

 private:
  std::vector<Option> OwnOptions() override {
    std::vector<Option> options = {
        TextOption("session", "SESSION", "The session (all)", wanted_),
        FlagOption("-a,--all", "Every session", all_),
        TextOption("-i,--input-path", "PATH", "A file or a folder (~/.config/weft/sessions)",
                   path_),
        FlagOption("-f,--force", "Replace sessions of the same names", force_),
        TextOption("--override-url", "URL", "Write to this folder or relay instead", where_.place),
        TextOption("--override-name", "NAME", "Give the session this name", new_name_),
        IgnoredOption("--no-triggers", "")};
    std::ranges::move(RelayOptions(where_.relay), std::back_inserter(options));
    return options;
  }

  Result<> Act() override {
    if (all_) wanted_.clear();
    WEFT_TRY_VALUE(saved, control::ReadSavedSessions(path_, wanted_));
    if (saved.empty())
      return Fail("{} holds no saved session{}", path_, wanted_.empty() ? "" : " " + wanted_);
    if (!new_name_.empty() && saved.size() > 1)
      return Fail("--override-name is for one session; name it");
    WEFT_TRY_VALUE(place, where_.Parse());
    WEFT_TRY(EnsureDaemon());
    for (control::SessionConfig& config : saved) {
      if (!new_name_.empty()) config.name = new_name_;
      if (!place.is_nowhere()) Override(config, place);
      Result<control::Reply> reply = Ask(control::CreateSession{config, force_, false});
      if (reply) reply->message = fmt::format("Session {} has been loaded", config.name);
      Show(reply ? *reply
                 : control::Reply{
                       control::Status::kError,
                       fmt::format("cannot load {:.200}: {}", config.name, reply.error().message)});
    }
    return {};
  }

  static void Override(control::SessionConfig& config, control::Destination place) {
    if (config.is_snapshot && !config.snapshot_output) config.snapshot_output = {1, "snapshot-1"};
    control::Destination& destination =
        config.is_snapshot ? config.snapshot_output->destination : config.destination;
    if (place.is_relay()) place.relay_options.merge(destination.relay_options);
    destination = std::move(place);
  }

  std::string wanted_;
  std::string path_ = control::SavedSessionsFolder();
  std::string new_name_;
  DestinationOptions where_;
  bool all_ = false;
  bool force_ = false;
};

}  // namespace

void AddSaveCommands(std::vector<std::unique_ptr<Command>>& commands) {
  commands.push_back(std::make_unique<Save>());
  commands.push_back(std::make_unique<Load>());
}

}  // namespace weft::tracectl
