#include "tracectl/session_listing.h"

#include <algorithm>
#include <cstdio>

#include "attach/system_calls.h"
#include "control/client.h"
#include "tracectl/session_text.h"

namespace weft::tracectl {
namespace {

Result<bool> Write(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    return FailErrno("cannot write the list");
  return true;
}

}  // namespace

std::vector<Option> SessionListing::With(std::vector<Option> options) {
  options.insert(
      options.end(),
      {FlagOption("-u,--userspace", "The probes of running programs, or a session's -u channels",
                  user),
       FlagOption("-k,--kernel", "A session's -k channels", kernel),
       FlagOption("--syscall", "With -k: the system calls", system_calls),
       FlagOption("-f,--fields", "With -u: the probes' fields too", fields),
       TextOption("-c,--channel", "CHANNEL", "Only this channel of the session", channel),
       IgnoredOption("-d,--domain", ""), IgnoredOption("--style", "STYLE"),
       IgnoredOption("--no-truncate", ""), IgnoredOption("--mem-usage", "MODE")});
  return options;
}

Result<bool> SessionListing::TryShow(const std::string& name, bool json) const {
  if (name.find('/') != std::string::npos) return false;
  std::string text;
  if (system_calls) {
    if (!kernel || !name.empty()) return Fail("--syscall goes with -k, and with no name");
    for (const attach::SystemCall& call : attach::AllSystemCalls())
      text +=
          json ? fmt::format("{{\"name\":\"{}\"}}\n", call.name) : fmt::format("{}\n", call.name);
    return Write(text);
  }
  if (name.empty() && kernel)
    return Fail("Weft has no kernel events; `tracectl list FILE` shows what -k can attach to");
  if (name.empty() && user) {
    WEFT_TRY_VALUE(reply, control::Ask({control::ListProcesses{}}));
    for (const control::ProcessListing& process : reply.processes)
      text += (json ? control::ToJson(process) : TextOf(process, fields)) + "\n";
    return Write(text.empty() && !json ? "No program with Weft's probes is running\n" : text);
  }

  const Result<control::Reply> reply = control::Ask({control::ListSessions{}});
  if (!reply && name.empty()) return tl::unexpected(reply.error());
  if (!reply) return false;
  int number = 0;
  for (const control::SessionState& session : reply->sessions) {
    if (!name.empty() && session.config.name != name) continue;
    if (!channel.empty() &&
        std::ranges::count(session.config.channels, channel, &control::ChannelConfig::name) == 0)
      return Fail("{} has no channel {}", session.config.name, channel);
    std::optional<control::Domain> domain;
    if (user != kernel) domain = user ? control::Domain::kUser : control::Domain::kKernel;
    text += json           ? control::ToJson(session) + "\n"
            : name.empty() ? fmt::format("  {}) {}", ++number, SummaryOf(session))
                           : TextOf(session, channel, domain);
  }
  if (!name.empty() && text.empty() && access(name.c_str(), F_OK) != 0 && !name.starts_with("lib"))
    return Fail("there is no session or file {}; `tracectl list` shows the sessions", name);
  if (!name.empty() && text.empty()) return false;
  if (name.empty() && !json)
    text = text.empty() ? "Currently no available recording session\n"
                        : "Available recording sessions:\n" + text;
  return Write(text);
}

}  // namespace weft::tracectl
