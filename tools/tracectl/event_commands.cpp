// enable-event and disable-event.

#include "control/log_levels.h"
#include "tracectl/probe_location.h"
#include "tracectl/session_command.h"

namespace weft::tracectl {
namespace {

using Kind = control::RuleConfig::Kind;

constexpr char kNoKernelProbes[] =
    "Weft does not trace the kernel's own code; -k takes --userspace-probe and --syscall";

class EnableEvent : public SessionCommand {
 public:
  EnableEvent()
      : SessionCommand("enable-event", "Add a rule that says which events a session takes") {}

 private:
  Option LevelOption(std::string names, std::string help, bool is_exact) {
    return {std::move(names), "LEVEL", std::move(help), false,
            [this, is_exact](const std::string& text) -> Result<> {
              WEFT_TRY_VALUE(level, control::ParseLogLevel(text));
              config_.rule.log_level = level;
              config_.rule.is_exact_level = is_exact;
              return {};
            }};
  }

  std::vector<Option> OwnOptions() override {
    return WithDomain({
        TextOption("event", "GLOB[,GLOB]", "Events or functions", names_),
        FlagOption("-a,--all", "All of them", all_),
        TextOption("-c,--channel", "CHANNEL", "In this channel", channel_),
        ListOption("-x,--exclude", "GLOB[,GLOB]", "But not these", exclusions_),
        TextOption("-f,--filter", "EXPR", "Only when this is true", config_.rule.filter),
        LevelOption("--loglevel", "Only those at least this severe", false),
        LevelOption("--loglevel-only", "Only those of this level", true),
        TextOption("--userspace-probe", "SPEC",
                   "With -k: attach to [elf:]FILE:SYMBOL or sdt:FILE:PROVIDER:NAME", probe_),
        FlagOption("--syscall", "With -k: the names are system calls", syscall_),
        IgnoredOption("--tracepoint", ""),
        RefusedOption("--probe", "SYMBOL", kNoKernelProbes),
        RefusedOption("--function", "SYMBOL", kNoKernelProbes),
    });
  }

  Result<> Act() override {
    WEFT_TRY_VALUE(domain, ChosenDomain());
    if (kernel_ && probe_.empty() == !syscall_) return Fail("{}", kNoKernelProbes);
    if (syscall_) config_.kind = Kind::kSyscall;
    if (!probe_.empty()) config_.kind = Kind::kUserspaceProbe;
    config_.location = AbsoluteProbeLocation(probe_);
    const std::vector<std::string> names = all_ ? std::vector<std::string>{"*"} : SplitList(names_);
    if (names.empty()) return Fail("name the events, or give --all; `tracectl list -u` shows them");
    for (const std::string& list : exclusions_)
      std::ranges::move(SplitList(list), std::back_inserter(config_.rule.exclusions));
    for (const std::string& name : names) {
      config_.rule.pattern = name;
      WEFT_TRY(Do(control::EnableEvent{domain, channel_, config_}));
    }
    return {};
  }

  std::string names_;
  std::string channel_;
  std::string probe_;
  std::vector<std::string> exclusions_;
  control::RuleConfig config_;
  bool all_ = false;
  bool syscall_ = false;
};

class DisableEvent : public SessionCommand {
 public:
  DisableEvent() : SessionCommand("disable-event", "Turn off rules that enable-event has added") {}

 private:
  std::vector<Option> OwnOptions() override {
    return WithDomain({
        TextOption("event", "GLOB[,GLOB]", "The rules' names, as they were enabled", names_),
        FlagOption("-a,--all-events", "Every rule", all_),
        TextOption("-c,--channel", "CHANNEL", "In this channel", channel_),
        FlagOption("--syscall", "Only rules for system calls", syscall_),
        FlagOption("--userspace-probe", "Only rules for attached probes", probe_),
        IgnoredOption("--all", ""),
        IgnoredOption("--tracepoint", ""),
        RefusedOption("--probe", "", kNoKernelProbes),
        RefusedOption("--function", "", kNoKernelProbes),
    });
  }

  Result<> Act() override {
    WEFT_TRY_VALUE(domain, ChosenDomain());
    control::DisableEvent order{domain, channel_};
    if (syscall_ || probe_) order.kind = syscall_ ? Kind::kSyscall : Kind::kUserspaceProbe;
    if (all_) return Do(order);
    const std::vector<std::string> names = SplitList(names_);
    if (names.empty()) return Fail("name the rules, or give --all-events");
    for (const std::string& name : names) {
      order.pattern = name;
      WEFT_TRY(Do(order));
    }
    return {};
  }

  std::string names_;
  std::string channel_;
  bool all_ = false;
  bool syscall_ = false;
  bool probe_ = false;
};

}  // namespace

void AddEventCommands(std::vector<std::unique_ptr<Command>>& commands) {
  commands.push_back(std::make_unique<EnableEvent>());
  commands.push_back(std::make_unique<DisableEvent>());
}

}  // namespace weft::tracectl
