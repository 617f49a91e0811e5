// start, stop, clear, destroy, set-session and regenerate: one order for each session named.

#include "base/glob.h"
#include "tracectl/session_command.h"

namespace weft::tracectl {
namespace {

class ForSessions : public SessionCommand {
 public:
  ForSessions(std::string name, std::string summary, control::Order order)
      : SessionCommand(std::move(name), std::move(summary)), order_(std::move(order)) {}

 private:
  std::vector<Option> OwnOptions() override {
    std::vector<Option> options = {
        TextOption("session", "SESSION", "The session (the current one)", session_),
        FlagOption("-a,--all", "Every session", all_),
        FlagOption("-g,--glob", "SESSION is a pattern", is_glob_)};
    if (name() == "stop" || name() == "destroy")
      options.push_back(
          FlagOption("-n,--no-wait", "Do not wait for a relay to store the rest", no_wait_));
    return options;
  }

  Result<> Act() override {
    if (!all_ && !is_glob_) return Do(order_);
    if (all_ != session_.empty()) return Fail("give --all, or --glob and a pattern");
    const std::string pattern = all_ ? "*" : std::exchange(session_, "");
    WEFT_TRY_VALUE(listed, Ask(control::ListSessions{}));
    for (const control::SessionState& state : listed.sessions) {
      const bool is_so_already = name() == (state.config.active ? "start" : "stop");
      if (!GlobMatches(pattern, state.config.name) || is_so_already) continue;
      session_ = state.config.name;
      WEFT_TRY(Do(order_));
    }
    if (session_.empty()) Show({.message = "No session found, nothing to do."});
    return {};
  }

  control::Order order_;
  bool all_ = false;
  bool is_glob_ = false;
};

class SetSession : public SessionCommand {
 public:
  SetSession() : SessionCommand("set-session", "Choose the current session") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {TextOption("session", "SESSION", "The session", session_)};
  }
  Result<> Act() override {
    return session_.empty() ? Fail("name a session; see `tracectl list`")
                            : Do(control::SelectSession{});
  }
};

class Regenerate : public SessionCommand {
 public:
  Regenerate()
      : SessionCommand("regenerate",
                       "Write a session's metadata anew, or look for its processes again") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {ChoiceOption("what", {"metadata", "statedump"},
                         "metadata takes in a step of the wall clock", what_),
            SessionOption()};
  }
  Result<> Act() override {
    return what_.empty() ? Fail("say what to regenerate: metadata or statedump")
                         : Do(control::Regenerate{what_ == "metadata"});
  }

  std::string what_;
};

class Metadata : public SessionCommand {
 public:
  Metadata() : SessionCommand("metadata", "LTTng's older name for `regenerate metadata`") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {ChoiceOption("action", {"regenerate"}, "What to do", action_), SessionOption()};
  }
  Result<> Act() override {
    return action_.empty() ? Fail("say what to do: regenerate") : Do(control::Regenerate{true});
  }

  std::string action_;
};

}  // namespace

void AddLifecycleCommands(std::vector<std::unique_ptr<Command>>& commands) {
  const auto add = [&commands](const char* name, const char* summary, control::Order order) {
    commands.push_back(std::make_unique<ForSessions>(name, summary, std::move(order)));
  };
  add("start", "Start recording in a session", control::StartSession{});
  add("stop", "Stop recording, and make the trace whole", control::StopSession{});
  add("clear", "Remove what a session has recorded since its last rotation",
      control::ClearSession{});
  add("destroy", "Stop a session and forget it; its traces stay", control::DestroySession{});
  commands.push_back(std::make_unique<SetSession>());
  commands.push_back(std::make_unique<Regenerate>());
  commands.push_back(std::make_unique<Metadata>());
}

}  // namespace weft::tracectl
