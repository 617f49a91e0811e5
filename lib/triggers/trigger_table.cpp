#include "triggers/trigger_table.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/glob.h"
#include "sessions/checks.h"
#include "store/store.h"
#include "triggers/event_details.h"

namespace weft::triggers {
namespace {

using control::Action;
using control::Condition;
using control::Domain;
using recording::MonotonicNow;
using sessions::Notification;

constexpr size_t kMaxTriggers = 1024;
constexpr size_t kMaxActions = 64;  // The bits of Trigger::due_actions.
constexpr size_t kMaxCaptures = 64;
constexpr size_t kMaxCommandSize = 64 << 10;
// SIGKILL is how the kernel ends a process for want of memory.
constexpr int kCrashSignals[] = {SIGSEGV, SIGBUS,  SIGILL, SIGFPE,
                                 SIGABRT, SIGTRAP, SIGSYS, SIGKILL};

bool NamesSession(Condition::Kind kind) { return kind >= Condition::Kind::kUsageAtLeast; }
bool ActsOnSession(const Action& action) {
  return action.kind != Action::Kind::kNotify && action.kind != Action::Kind::kCommand;
}

// Warns of what no event of the programs that are running has. It may be in one that starts later,
// but is more likely to be misspelt.
void DoubtEvents(const Condition& condition, sessions::DomainDriver& driver,
                 std::vector<std::string>& warnings) {
  bool has_event = false;
  bool has_wanted_event = false;
  std::vector<std::string> missing = condition.captures;
  const bool has_programs = driver.ForEachEvent(condition.rule, [&](const EventClass& event) {
    has_event = true;
    if (condition.kind == Condition::Kind::kSlowCall && event.role != EventRole::kEntry)
      return false;
    has_wanted_event = true;
    std::erase_if(missing, [&](const std::string& one) { return CanCapture(event, one); });
    return missing.empty();
  });
  if (!has_programs) return;
  const std::string& pattern = condition.rule.rule.pattern;
  if (!has_event) return warnings.push_back(sessions::NoMatchFor(pattern));
  if (!has_wanted_event)
    return warnings.push_back(fmt::format("'{}' names no function or scope, so no call", pattern));
  for (const std::string& capture : missing)
    warnings.push_back(fmt::format("no event of '{}' has '{}' to capture", pattern, capture));
}

}  // namespace

TriggerTable::TriggerTable(Host& host, discovery::ProcessTable& processes,
                           const sessions::Domains& domains)
    : host_(host),
      processes_(processes),
      domains_(domains),
      commands_(std::bind_front(&TriggerTable::NoteFailure, this)),
      channels_{{domains.user, Domain::kUser, CallbacksFor(Domain::kUser),
                 std::bind_front(&TriggerTable::Notice, this)},
                {domains.kernel, Domain::kKernel, CallbacksFor(Domain::kKernel),
                 std::bind_front(&TriggerTable::Notice, this)}} {}

void TriggerTable::Notice(const Error& notice) {
  host_.Log("triggers: " + notice.message);
  if (warnings_ != nullptr) warnings_->push_back(notice.message);
}

EventWatch::Callbacks TriggerTable::CallbacksFor(Domain domain) {
  return {[this](const std::string& name, uint64_t time, const Describe& describe) {
            if (const auto found = triggers_.find(name); found != triggers_.end())
              Meet(found->second, time, describe);
          },
          [this, domain](uint64_t count) {
            for (auto& [name, trigger] : triggers_) {
              const Condition& condition = trigger.config.condition;
              if (condition.needs_events() && condition.domain == domain) trigger.missed += count;
            }
          }};
}

Result<> TriggerTable::Check(const control::TriggerConfig& config,
                             std::vector<std::string>& warnings) const {
  WEFT_TRY(store::CheckName(config.name, "trigger"));
  if (triggers_.contains(config.name)) return Fail("there is a trigger {} already", config.name);
  if (triggers_.size() >= kMaxTriggers)
    return Fail("a daemon has at most {} triggers", kMaxTriggers);
  const Condition& condition = config.condition;
  if (config.actions.empty() || config.actions.size() > kMaxActions)
    return Fail("a trigger has from 1 to {} actions", kMaxActions);
  if (condition.captures.size() > kMaxCaptures)
    return Fail("a trigger has at most {} captures", kMaxCaptures);
  for (const std::string& capture : condition.captures) WEFT_TRY(CheckCapture(capture));
  if (condition.needs_events()) {
    WEFT_TRY(sessions::CheckRule(condition.rule, domains_.Of(condition.domain), warnings));
    DoubtEvents(condition, domains_.Of(condition.domain), warnings);
  } else if (condition.rule.rule.pattern.size() > control::kMaxPatternSize) {
    return Fail("a pattern has at most {} bytes", control::kMaxPatternSize);
  }

  // It may be created later, but is more likely to be misspelt.
  const auto look_for = [&](const std::string& name) {
    const sessions::Session* session = host_.FindSession(name);
    if (session == nullptr) warnings.push_back(fmt::format("there is no session {} yet", name));
    return session;
  };
  if (NamesSession(condition.kind)) {
    WEFT_TRY(store::CheckName(condition.session, "session"));
    const sessions::Session* session = look_for(condition.session);
    const auto is_meant = [&](const control::ChannelConfig& channel) {
      return channel.domain == condition.domain && channel.name == condition.channel;
    };
    if (!condition.channel.empty()) {
      WEFT_TRY(store::CheckName(condition.channel, "channel"));
      if (session != nullptr && std::ranges::none_of(session->config().channels, is_meant))
        warnings.push_back(
            fmt::format("{} has no channel {} yet", condition.session, condition.channel));
    }
  }
  for (const Action& action : config.actions) {
    if (action.rate == 0) return Fail("a rate policy's count is at least 1");
    if (action.command.size() > kMaxCommandSize)
      return Fail("a command has at most {} bytes; put it in a script", kMaxCommandSize);
    if (ActsOnSession(action)) WEFT_TRY(store::CheckName(action.session, "session"));
    WEFT_TRY(sessions::CheckSnapshotOutput(action.snapshot));
    const sessions::Session* session = ActsOnSession(action) ? look_for(action.session) : nullptr;
    if (session != nullptr && action.kind == Action::Kind::kSnapshot &&
        !session->config().is_snapshot)
      warnings.push_back(action.session +
                         " was not created with --snapshot, so that action will fail");
  }
  return {};
}

Result<> TriggerTable::Watch(const Condition& changed) {
  std::map<std::string, Condition> alike;
  for (const auto& [name, trigger] : triggers_) {
    const Condition& condition = trigger.config.condition;
    if (changed.needs_events() ? condition.needs_events() && condition.domain == changed.domain
                               : condition.kind == changed.kind) {
      alike.emplace(name, condition);
    }
  }
  if (changed.needs_events()) return channels_[static_cast<int>(changed.domain)].Set(alike);
  if (changed.kind != Condition::Kind::kCrash || watches_crashes_ == !alike.empty()) return {};
  if (alike.empty()) {
    processes_.Forget(*this);
  } else {
    WEFT_TRY(processes_.Observe(*this));
    if (const Result<> followed = processes_.FollowExits(); !followed) {
      Notice({followed.error().message +
              "; before Linux 6.15, a crash is then missed if the process's parent is quicker"});
    }
  }
  watches_crashes_ = !alike.empty();
  return {};
}

Result<std::string> TriggerTable::Add(control::TriggerConfig config,
                                      std::vector<std::string>& warnings) {
  for (const bool is_named = !config.name.empty();
       !is_named && (config.name.empty() || triggers_.contains(config.name));) {
    config.name = fmt::format("trigger{}", next_number_++);
  }
  WEFT_TRY(Check(config, warnings));
  triggers_.emplace(config.name, Trigger{{config}});
  warnings_ = &warnings;
  const Result<> watched = Watch(config.condition);
  warnings_ = nullptr;
  if (watched) return config.name;
  (void)Remove(config.name);
  return tl::unexpected(watched.error());
}

Result<> TriggerTable::Remove(const std::string& name) {
  const auto removed = triggers_.extract(name);
  if (!removed) return Fail("there is no trigger {}; see `tracectl list-triggers`", name);
  std::erase_if(due_, [&name](const auto& due) { return due.first == name; });
  commands_.Drop(name);
  return Watch(removed.mapped().config.condition);
}

std::vector<control::TriggerState> TriggerTable::List() const {
  std::vector<control::TriggerState> states;
  states.reserve(triggers_.size());
  const sessions::ChannelSource* source = channels_[static_cast<int>(Domain::kUser)].source();
  const std::vector<std::string> unmatched =
      source != nullptr ? source->UnmatchedPatterns() : std::vector<std::string>();
  for (const auto& [name, trigger] : triggers_) {
    states.push_back(trigger);
    const Condition& condition = trigger.config.condition;
    const std::string& pattern = condition.rule.rule.pattern;
    if (condition.needs_events() && condition.domain == Domain::kUser && trigger.met == 0 &&
        std::ranges::find(unmatched, pattern) != unmatched.end()) {
      states.back().warnings.push_back(sessions::NoMatchFor(pattern));
    }
  }
  return states;
}

void TriggerTable::Meet(Trigger& trigger, uint64_t time, const Describe& describe) {
  const control::TriggerConfig& config = trigger.config;
  ++trigger.met;
  std::optional<Notification> notification;
  const auto described = [&]() -> const Notification& {
    if (!notification)
      describe(notification.emplace(config.condition.name(), time).Add("trigger", config.name));
    return *notification;
  };
  for (size_t i = 0; i < config.actions.size(); ++i) {
    const Action& action = config.actions[i];
    if (action.is_once ? trigger.met != action.rate : trigger.met % action.rate != 0) continue;
    if (action.kind == Action::Kind::kNotify) {
      if (host_.HasWatchers()) host_.Notify(described());
    } else if (action.kind != Action::Kind::kCommand) {
      if ((trigger.due_actions >> i & 1) == 0) due_.emplace_back(config.name, i);
      trigger.due_actions |= uint64_t{1} << i;
    } else if (commands_.HasRoom()) {
      CommandRunner::Job job{config.name, action.command, action.folder, described().variables()};
      job.variables.push_back("WEFT_NOTIFICATION=" + described().Json());
      commands_.Add(std::move(job));
    } else {
      NoteFailure(config.name, "its command was not run, since too many are waiting");
    }
  }
}

void TriggerTable::NoteFailure(const std::string& name, const std::string& why) {
  const auto found = triggers_.find(name);
  if (found == triggers_.end()) return;
  ++found->second.failures;
  if (found->second.last_failure == why) return;
  found->second.last_failure = why;
  host_.Log(fmt::format("trigger {}: {}", name, why));
}

void TriggerTable::OnEnd(const discovery::Process& process, std::optional<int> wait_status) {
  if (!wait_status || !WIFSIGNALED(*wait_status) ||
      std::ranges::count(kCrashSignals, WTERMSIG(*wait_status)) == 0) {
    return;
  }
  for (auto& [name, trigger] : triggers_) {
    const Condition& condition = trigger.config.condition;
    if (condition.kind != Condition::Kind::kCrash ||
        (!GlobMatches(condition.rule.rule.pattern, process.status.name) &&
         !GlobMatches(condition.rule.rule.pattern, process.program))) {
      continue;
    }
    Meet(trigger, MonotonicNow(), [&](Notification& out) {
      out.Add("pid", process.pid).Add("process", process.status.name);
      out.Add("signal", WTERMSIG(*wait_status));
      out.Add("signal_name", fmt::format("SIG{}", sigabbrev_np(WTERMSIG(*wait_status))));
    });
  }
}

void TriggerTable::OnRotation(const std::string& session, uint64_t id,
                              const std::string& location) {
  const Condition::Kind kind =
      location.empty() ? Condition::Kind::kRotationStarts : Condition::Kind::kRotationFinishes;
  for (auto& [name, trigger] : triggers_) {
    if (trigger.config.condition.kind != kind || trigger.config.condition.session != session)
      continue;
    Meet(trigger, MonotonicNow(), [&](Notification& out) {
      out.Add("session", session).Add("rotation", id);
      if (!location.empty()) out.Add("location", location);
    });
  }
}

void TriggerTable::CheckThresholds(uint64_t now) {
  using Kind = Condition::Kind;
  for (auto& [name, trigger] : triggers_) {
    const Condition& condition = trigger.config.condition;
    if (!NamesSession(condition.kind) || condition.kind > Kind::kConsumedSize) continue;
    const sessions::Session* session = host_.FindSession(condition.session);
    std::optional<recording::BufferUsage> usage;
    if (session != nullptr) {
      usage = condition.kind == Kind::kConsumedSize
                  ? recording::BufferUsage{session->ConsumedBytes(), 1}
                  : session->Usage(condition.domain, condition.channel);
    }
    bool is_over = usage && usage->size != 0;
    if (is_over) {
      const double threshold = condition.ratio ? *condition.ratio * static_cast<double>(usage->size)
                                               : static_cast<double>(condition.size);
      const auto used = static_cast<double>(usage->used);
      is_over = condition.kind == Kind::kUsageAtMost ? used <= threshold : used >= threshold;
    }
    if (std::exchange(trigger.is_over, is_over) || !is_over) continue;
    Meet(trigger, now, [&](Notification& out) {
      out.Add("session", condition.session).Add("bytes", usage->used);
      if (condition.kind != Kind::kConsumedSize)
        out.Add("channel", condition.channel).Add("capacity", usage->size);
    });
  }
}

bool TriggerTable::Service(uint64_t now) {
  bool busy = false;
  for (WatchChannel& channel : channels_) busy |= channel.Service(now);
  // What these make due in turn waits for the next pass.
  for (const auto& [name, index] : std::exchange(due_, {})) {
    Trigger& trigger = triggers_.at(name);
    trigger.due_actions &= ~(uint64_t{1} << index);
    const Result<> done = host_.Perform(name, trigger.config.actions[index]);
    if (!done) NoteFailure(name, done.error().message);
  }
  commands_.Tick();
  return busy;
}

void TriggerTable::AddDescriptors(std::vector<pollfd>& descriptors) const {
  for (const WatchChannel& channel : channels_) {
    if (channel.source() != nullptr) channel.source()->AddDescriptors(descriptors);
  }
}

size_t TriggerTable::SlotCount() const {
  size_t count = 0;
  for (const WatchChannel& channel : channels_) {
    if (channel.source() != nullptr)
      count += std::max<size_t>(channel.source()->process_count(), 1);
  }
  return count;
}

}  // namespace weft::triggers
