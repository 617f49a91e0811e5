#include "tracectl/session_command.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdio>
#include <filesystem>
#include <sstream>

#include "base/file.h"
#include "base/terminal_text.h"
#include "control/attribute_values.h"
#include "control/paths.h"
#include "control/relay_target.h"
#include "tracectl/relay_options.h"

namespace weft::tracectl {
namespace {

using control::Reply;
using control::Status;

template <typename Visit>
void ForEachLine(const std::string& text, Visit visit) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) visit(line);
}

}  // namespace

std::vector<Option> SessionCommand::Options() {
  std::vector<Option> options = OwnOptions();
  options.push_back(FlagOption("--json", "One JSON object a line", json_));
  return options;
}

Result<int> SessionCommand::Run() {
  if (const Result<> done = Act(); !done) Show({Status::kError, done.error().message});
  if (std::fflush(stdout) != 0) return FailErrno("cannot write the output");
  return static_cast<int>(status_);
}

Option SessionCommand::SessionOption() {
  return TextOption("-s,--session", "SESSION", "In this session (the current one)", session_);
}

std::vector<Option> SessionCommand::WithDomain(std::vector<Option> options) {
  options.insert(
      options.begin(),
      {FlagOption("-u,--userspace", "Compiled-in probes", user_),
       FlagOption("-k,--kernel", "Attached probes and system calls", kernel_), SessionOption()});
  for (const char* names : {"-j,--jul", "-l,--log4j", "--log4j2", "-p,--python"}) {
    // track has a -p of its own.
    if (name().ends_with("track") && names[1] == 'p') names = "--python";
    options.push_back(RefusedOption(names, "", "Weft has no agent for Java or Python logging"));
  }
  return options;
}

Result<control::Domain> SessionCommand::ChosenDomain() const {
  if (user_ == kernel_)
    return Fail("give either -u, for compiled-in probes, or -k, for attached ones");
  return user_ ? control::Domain::kUser : control::Domain::kKernel;
}

Result<Reply> SessionCommand::Ask(control::Order order) const {
  return control::Ask({std::move(order), session_, !no_wait_});
}

Result<control::SessionState> SessionCommand::Describe() const {
  WEFT_TRY_VALUE(reply, Ask(control::ListSessions{}));
  for (control::SessionState& state : reply.sessions) {
    if (state.is_current || !session_.empty()) return std::move(state);
  }
  return Fail("there is no current session; name one, or run `tracectl create` or `set-session`");
}

Result<> SessionCommand::Do(control::Order order) {
  WEFT_TRY_VALUE(reply, control::Call({std::move(order), session_, !no_wait_}));
  Show(reply);
  return {};
}

void SessionCommand::Show(const Reply& reply) {
  const bool has_failed = reply.status == Status::kError || reply.status == Status::kFatal;
  if (has_failed || status_ == Status::kDone) status_ = reply.status;
  if (json_) std::puts(control::OutcomeToJson(name(), reply).c_str());
  if (!json_ && !General().quiet && !has_failed) Print(reply.message);
  std::fflush(stdout);
  for (const std::string& warning : reply.warnings) {
    if (!General().quiet) PrintMessage("warning: " + warning);
  }
  if (has_failed) ForEachLine(reply.message, PrintMessage);
}

void SessionCommand::Print(const std::string& lines) const {
  ForEachLine(lines, [](const std::string& line) { std::puts(Printable(line).c_str()); });
}

Result<> EnsureDaemon() {
  const auto is_absent = [] {
    const Result<control::Connection> connection = control::Connection::Open();
    return !connection && connection.error().system_code == ENOENT;
  };
  if (!is_absent()) return {};
  if (General().starts_no_daemon)
    return Fail("no daemon is running, and --no-sessiond starts none");
  const std::string folder = control::DaemonFolder();
  WEFT_TRY(control::PrepareDaemonFolder(folder));
  // Of several commands at once, only one starts it.
  WEFT_TRY_VALUE(turn, OpenFile(folder + "/start.lock", O_RDONLY | O_CREAT | O_NOFOLLOW, 0600));
  flock(turn.get(), LOCK_EX);
  const Result<> started = is_absent() ? control::StartDaemon(General().daemon_path) : Result<>();
  // One that was started by hand may have come first.
  return is_absent() ? started : Result<>();
}

Option PeriodOption(std::string names, std::string help, uint64_t& out) {
  return {std::move(names), "TIME", std::move(help), false,
          [&out](const std::string& text) -> Result<> {
            WEFT_TRY_VALUE(period, control::ParsePeriod(text));
            out = period;
            return {};
          }};
}

std::vector<Option> DestinationOptions::With(std::vector<Option> options) {
  options.push_back(TextOption("-C,--ctrl-url", "URL", "A relay's control port, as tcp://HOST:PORT",
                               relay.control_url));
  options.push_back(TextOption("-D,--data-url", "URL", "Its data port", relay.data_url));
  std::ranges::move(RelayOptions(relay), std::back_inserter(options));
  return options;
}

Result<control::Destination> DestinationOptions::Parse() const {
  control::Destination destination{.control_url = relay.control_url,
                                   .data_url = relay.data_url,
                                   .relay_options = net::RelaySettings(relay)};
  if (relay.control_url.empty() != relay.data_url.empty())
    return Fail("--ctrl-url and --data-url go together");
  if (!place.empty() && destination.is_relay()) return Fail("give one place to write to, not two");
  std::string_view path = place;
  if (path.starts_with("file://")) path.remove_prefix(7);
  std::error_code error;
  if (net::IsRelayUrl(place)) {
    destination.url = place;
  } else if (path.find("://") != std::string_view::npos) {
    return Fail("{} is neither a folder nor net://HOST", place);
  } else if (!path.empty()) {
    destination.path =
        std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
    if (error) return Fail("cannot use {}: {}", place, error.message());
  }
  if (!destination.is_relay() && !destination.relay_options.empty())
    return Fail("--{} is for a relay; give a net:// URL", destination.relay_options.begin()->first);
  return destination;
}

Result<> CheckDestination(const control::SessionConfig& session,
                          const control::Destination& destination) {
  if (!destination.is_relay()) return {};
  WEFT_TRY_VALUE(target, control::RelayTargetOf(session, destination));
  return net::CheckRelay(target, session.name);
}

}  // namespace weft::tracectl
