#include "base/units.h"
#include "control/paths.h"
#include "store/store.h"
#include "tracectl/relay_options.h"
#include "tracectl/session_command.h"

namespace weft::tracectl {
namespace {

class Create : public SessionCommand {
 public:
  Create() : SessionCommand("create", "Create a session, and start the daemon if needed") {}

 private:
  std::vector<Option> OwnOptions() override {
    return where_.With({
        TextOption("name", "NAME", "Its name (auto-DATE-TIME)", name_),
        TextOption("-o,--output", "DIR", "Where to write (~/lttng-traces/NAME-DATE-TIME)",
                   where_.place),
        TextOption("-U,--set-url", "URL", "A relay, as net://HOST, or file://DIR", url_),
        FlagOption("--no-output", "Store nothing", no_output_),
        FlagOption("--snapshot", "Keep the newest events in memory, for `snapshot record`",
                   snapshot_),
        LiveOption(where_.relay),
        IgnoredOption("--no-consumer", ""),
        RefusedOption("--shm-path", "DIR",
                      "buffers are never files; the daemon keeps a crashed program's events"),
        ChoiceOption("-F,--trace-format", {"default", "ctf-1.8"}, "Traces are CTF 1.8", format_),
    });
  }

  Result<control::SessionConfig> Configure() {
    const std::string stamp = control::TimeStamp();
    if (name_ == "auto") return Fail("'auto' is kept for sessions without a name");
    control::SessionConfig config{.name = name_.empty() ? "auto-" + stamp : name_,
                                  .is_snapshot = snapshot_,
                                  .live_timer = uint64_t{where_.relay.live_timer_us} * 1000};
    WEFT_TRY(store::CheckName(config.name));
    if (!url_.empty() && !where_.place.empty()) return Fail("give --output or --set-url, not both");
    if (!url_.empty() && url_.find('/') == std::string::npos)
      return Fail("'{0}' is not a URL; write net://{0} for a relay, or give a folder with -o",
                  url_);
    if (!url_.empty()) where_.place = url_;
    if (snapshot_ && config.live_timer != 0) return Fail("give --snapshot or --live, not both");
    const bool is_given = !where_.place.empty() || !where_.relay.control_url.empty();
    if (no_output_ && (is_given || config.live_timer != 0))
      return Fail("--no-output writes nowhere");
    starts_relay_ = config.live_timer != 0 && !is_given;
    if (starts_relay_) where_.place = "net://127.0.0.1";
    WEFT_TRY_VALUE(destination, where_.Parse());
    if (destination.is_nowhere() && !no_output_) {
      destination.path =
          fmt::format("{}/{}-{}", control::TracesFolder(), name_.empty() ? "auto" : name_, stamp);
    }
    if (!snapshot_) config.destination = destination;
    if (snapshot_ && !no_output_) config.snapshot_output = {1, "snapshot-1", destination};
    return config;
  }

  Result<> Act() override {
    WEFT_TRY_VALUE(config, Configure());
    const control::Destination& destination =
        config.snapshot_output ? config.snapshot_output->destination : config.destination;
    if (starts_relay_ && !CheckDestination(config, destination))
      WEFT_TRY(control::StartDaemon(General().relay_path, {"--output", control::TracesFolder()}));
    WEFT_TRY(CheckDestination(config, destination));
    WEFT_TRY(EnsureDaemon());
    WEFT_TRY_VALUE(reply, Ask(control::CreateSession{config}));
    reply.message =
        fmt::format("{} {} created.", snapshot_ ? "Snapshot session" : "Session", config.name);
    if (!no_output_)
      reply.message += fmt::format("\n{} will be output to {}", snapshot_ ? "Snapshots" : "Traces",
                                   reply.location);
    if (config.live_timer != 0)
      reply.message += "\nLive timer interval set to " + FormatDuration(config.live_timer);
    Show(reply);
    return {};
  }

  std::string name_;
  std::string url_;
  std::string format_;
  DestinationOptions where_;
  bool no_output_ = false;
  bool snapshot_ = false;
  bool starts_relay_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeCreateCommand() { return std::make_unique<Create>(); }

}  // namespace weft::tracectl
