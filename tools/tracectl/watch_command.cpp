#include <algorithm>
#include <cstdio>

#include "recording/clock_map.h"
#include "schema/value_json.h"
#include "tracectl/session_command.h"

namespace weft::tracectl {
namespace {

class Watch : public SessionCommand {
 public:
  Watch() : SessionCommand("watch", "Print notifications as they come, one JSON object a line") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {ListOption("-t,--trigger", "NAME", "Only those of these triggers", triggers_),
            NumberOption("-c,--count", "N", "Exit after so many", count_),
            DurationOption("--duration", "Exit after this long; with 1 if --count is not reached",
                           duration_)};
  }

  // "trigger" follows "type" and "time", neither of which holds a comma.
  bool IsWanted(std::string_view line) const {
    const std::string_view rest = line.substr(line.find(',', line.find(',') + 1) + 1);
    return triggers_.empty() || std::ranges::any_of(triggers_, [rest](const std::string& name) {
             std::string key = "\"trigger\":";
             AppendJsonString(key, name);
             return rest.starts_with(key);
           });
  }

  Result<> Act() override {
    WEFT_TRY(EnsureDaemon());
    WEFT_TRY_VALUE(connection, control::Connection::Open());
    WEFT_TRY_VALUE(reply, control::Call(connection, {control::Watch{}}));
    if (reply.status != control::Status::kDone) return Fail("{}", reply.message);
    if (!General().quiet) PrintMessage("watching; Ctrl-C ends it");

    const uint64_t end = duration_ ? recording::MonotonicNow() + *duration_ : UINT64_MAX;
    uint64_t left = count_.value_or(UINT64_MAX);
    for (uint64_t now = 0; left > 0 && (now = recording::MonotonicNow()) < end;) {
      WEFT_TRY_VALUE(line, connection.Receive(static_cast<int>(
                               std::min<uint64_t>((end - now) / 1'000'000 + 1, 60'000))));
      const bool is_loss = line && line->starts_with(R"({"type":"notifications-dropped")");
      if (!line || (!is_loss && !IsWanted(*line))) continue;
      if (std::puts(line->c_str()) < 0 || std::fflush(stdout) != 0)
        return FailErrno("cannot write the output");
      if (!is_loss) --left;
    }
    if (count_ && left > 0)
      return Fail("only {} of {} notifications came in time", *count_ - left, *count_);
    return {};
  }

  std::vector<std::string> triggers_;
  std::optional<uint64_t> count_;
  std::optional<uint64_t> duration_;
};

}  // namespace

std::unique_ptr<Command> MakeWatchCommand() { return std::make_unique<Watch>(); }

}  // namespace weft::tracectl
