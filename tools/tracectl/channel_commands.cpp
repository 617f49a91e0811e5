// enable-channel, disable-channel and add-context.

#include "control/attribute_values.h"
#include "schema/context.h"
#include "tracectl/session_command.h"

namespace weft::tracectl {
namespace {

class EnableChannel : public SessionCommand {
 public:
  EnableChannel()
      : SessionCommand("enable-channel", "Add buffers of a chosen kind and size to a session") {}

 private:
  std::vector<Option> OwnOptions() override {
    return WithDomain({
        TextOption("channel", "NAME[,NAME]", "The channels", names_),
        FlagOption("--discard", "On a full buffer, drop and count new events (the default)",
                   discard_),
        FlagOption("--overwrite", "Drop and count the oldest (the default with --snapshot)",
                   overwrite_),
        {"--blocking-timeout", "TIME", "Wait this long for room first; inf is 60s", false,
         [this](const std::string& text) -> Result<> {
           WEFT_TRY_VALUE(timeout, control::ParseBlockingTimeout(text));
           config_.blocking_timeout = timeout;
           return {};
         }},
        SizeOption("--subbuf-size", "Of a sub-buffer, for each process and CPU", sub_buffer_size_),
        NumberOption("--num-subbuf", "COUNT", "Their number (without both: 16M a process)",
                     sub_buffer_count_),
        PeriodOption("--switch-timer", "Store events at least this often (50ms)",
                     config_.switch_timer),
        PeriodOption("--read-timer", "Look for full sub-buffers at least this often",
                     config_.read_timer),
        SizeOption("-C,--tracefile-size", "Start a new file at this size", file_size_),
        NumberOption("-W,--tracefile-count", "COUNT", "Keep so many files of each stream",
                     file_count_),
        ChoiceOption("--deref", {"none", "default", "all"}, "Which pointers are followed",
                     config_.deref),
        FlagOption("--ignore-seccomp", "Trust seccomp filters to allow the system calls of tracing",
                   config_.ignore_seccomp),
        IgnoredOption("--buffers-uid", ""),
        IgnoredOption("--buffers-pid", ""),
        IgnoredOption("--buffers-global", ""),
        IgnoredOption("--buffer-ownership", "OWNER"),
        IgnoredOption("--buffer-allocation", "POLICY"),
        IgnoredOption("--buffer-preallocation", "POLICY"),
        IgnoredOption("--auto-reclaim-memory", "POLICY"),
        IgnoredOption("--monitor-timer", "TIME"),
        IgnoredOption("--watchdog-timer", "TIME"),
        IgnoredOption("--output", "TYPE"),
    });
  }

  Result<> Act() override {
    WEFT_TRY_VALUE(domain, ChosenDomain());
    if (discard_ && overwrite_) return Fail("choose one of --discard and --overwrite");
    if (sub_buffer_size_ == 0U || sub_buffer_count_ == 0U)
      return Fail("a channel needs sub-buffers");
    const std::vector<std::string> names = SplitList(names_);
    if (names.empty()) return Fail("name the channel");
    config_.domain = domain;
    if (discard_ || overwrite_) config_.overwrite = overwrite_;
    config_.sub_buffer_size = sub_buffer_size_.value_or(0);
    config_.sub_buffer_count = sub_buffer_count_.value_or(0);
    config_.file_size = file_size_.value_or(0);
    config_.file_count = file_count_.value_or(0);
    for (const std::string& name : names) {
      config_.name = name;
      WEFT_TRY(Do(control::EnableChannel{config_}));
    }
    return {};
  }

  std::string names_;
  control::ChannelConfig config_;
  bool discard_ = false;
  bool overwrite_ = false;
  std::optional<uint64_t> sub_buffer_size_;
  std::optional<uint64_t> sub_buffer_count_;
  std::optional<uint64_t> file_size_;
  std::optional<uint64_t> file_count_;
};

class DisableChannel : public SessionCommand {
 public:
  DisableChannel() : SessionCommand("disable-channel", "Stop recording in a channel") {}

 private:
  std::vector<Option> OwnOptions() override {
    return WithDomain({TextOption("channel", "NAME[,NAME]", "The channels", names_)});
  }

  Result<> Act() override {
    WEFT_TRY_VALUE(domain, ChosenDomain());
    const std::vector<std::string> names = SplitList(names_);
    if (names.empty()) return Fail("name the channel");
    for (const std::string& name : names) WEFT_TRY(Do(control::DisableChannel{domain, name}));
    return {};
  }

  std::string names_;
};

class AddContext : public SessionCommand {
 public:
  AddContext()
      : SessionCommand("add-context", "Add a context, such as the call stack, to each event") {}

 private:
  std::vector<Option> OwnOptions() override {
    return WithDomain({ListOption("-t,--type", "TYPE", "The context", types_),
                       TextOption("-c,--channel", "CHANNEL", "In this channel (all)", channel_),
                       FlagOption("--list", "Show the types", list_)});
  }

  Result<> Act() override {
    if (list_) {
      for (const ContextType type : AllContextTypes())
        Print(fmt::format(fmt::runtime(json_ ? R"({{"name":"{}"}})" : "{}"), ContextName(type)));
      return {};
    }
    WEFT_TRY_VALUE(domain, ChosenDomain());
    if (types_.empty()) return Fail("give a context with -t; --list shows them");
    std::vector<std::string> types;
    for (const std::string& list : types_)
      std::ranges::move(SplitList(list), std::back_inserter(types));
    for (const std::string& type : types) {
      if (const Result<ContextType> known = ParseContextType(type); !known) {
        Show({control::Status::kFatal, known.error().message});
        return {};
      }
    }
    for (const std::string& type : types) WEFT_TRY(Do(control::AddContext{domain, channel_, type}));
    return {};
  }

  std::vector<std::string> types_;
  std::string channel_;
  bool list_ = false;
};

}  // namespace

void AddChannelCommands(std::vector<std::unique_ptr<Command>>& commands) {
  commands.push_back(std::make_unique<EnableChannel>());
  commands.push_back(std::make_unique<DisableChannel>());
  commands.push_back(std::make_unique<AddContext>());
}

}  // namespace weft::tracectl
