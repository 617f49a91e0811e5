// status and view.

#include <sys/utsname.h>

#include <sstream>

#include "recording/launch.h"
#include "tracectl/session_command.h"
#include "tracectl/session_text.h"

namespace weft::tracectl {
namespace {

class Status : public SessionCommand {
 public:
  Status() : SessionCommand("status", "Show the current session: its rules, counts and notices") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {TextOption("session", "SESSION", "Another session", session_),
            IgnoredOption("--style", "STYLE"), IgnoredOption("--no-truncate", ""),
            IgnoredOption("--mem-usage", "MODE")};
  }

  Result<> Act() override {
    WEFT_TRY_VALUE(state, Describe());
    Print(json_ ? control::ToJson(state) : TextOf(state));
    return {};
  }
};

class View : public SessionCommand {
 public:
  View()
      : SessionCommand("view", "Print a session's trace, with babeltrace2 if that is installed") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {
        TextOption("session", "SESSION", "The session (the current one)", session_),
        TextOption("-e,--viewer", "COMMAND", "Use this; the trace is its last argument", viewer_),
        TextOption("-t,--trace-path", "DIR", "This trace instead", path_)};
  }

  Result<> FindTrace() {
    WEFT_TRY_VALUE(state, Describe());
    const control::SessionConfig& config = state.config;
    const control::Destination& destination =
        config.snapshot_output ? config.snapshot_output->destination : config.destination;
    if (config.live_timer != 0) {
      utsname names{};
      uname(&names);
      path_ = fmt::format("net://localhost/host/{}/{}", names.nodename, config.name);
      is_live_ = true;
      return {};
    }
    if (destination.path.empty())
      return Fail("{} writes to no folder on this machine", config.name);
    if (config.active && !config.is_snapshot)
      return Fail("{} is active; stop it first, or run `tracectl print --follow {}`", config.name,
                  destination.path);
    path_ = destination.path;
    return {};
  }

  Result<> Act() override {
    if (path_.empty()) WEFT_TRY(FindTrace());
    std::vector<std::string> words;
    std::istringstream given(viewer_);
    for (std::string word; given >> word;) words.push_back(word);
    if (words.empty() && !json_ && recording::CheckRunnable("babeltrace2")) words = {"babeltrace2"};
    if (words.empty()) {
      words = {"/proc/self/exe", "print"};
      if (json_) words.emplace_back("--json");
      if (is_live_) words.emplace_back("--follow");
    }
    words.push_back(path_);
    std::vector<char*> pointers(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
    execvp(pointers[0], pointers.data());
    return FailErrno("cannot run {}", words[0]);
  }

  std::string viewer_;
  std::string path_;
  bool is_live_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeStatusCommand() { return std::make_unique<Status>(); }
std::unique_ptr<Command> MakeViewCommand() { return std::make_unique<View>(); }

}  // namespace weft::tracectl
