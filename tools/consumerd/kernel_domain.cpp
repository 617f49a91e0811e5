// LTTng's kernel domain: user-space probes and system calls, through sdt/attach.

#include "consumerd/kernel_domain.h"

#include <algorithm>
#include <filesystem>

#include "attach/probe_source.h"
#include "attach/system_calls.h"
#include "base/glob.h"
#include "filter/filter_check.h"
#include "recording/clock_map.h"

namespace weft::consumerd {
namespace {

using attach::ProbeSource;
using control::RuleConfig;
using Kind = RuleConfig::Kind;

// A tracked process may not have existed yet, or may have changed its user.
constexpr uint64_t kReviewPeriod = 200'000'000;
constexpr size_t kMaxNotices = 100;

// A rule's name is that of its one event, as in LTTng. A pattern instead chooses among the entries
// and returns that `record --probe` would give.
std::string EventNameOf(const RuleConfig& config) {
  return config.rule.pattern.find_first_of("*:") == std::string::npos ? config.rule.pattern : "";
}

Result<attach::Request> RequestFor(const std::string& location, const std::string& name,
                                   std::vector<EventRule> rules) {
  WEFT_TRY_VALUE(spec, attach::ProbeSpec::Parse(location));
  return attach::Request{std::move(spec), name, std::move(rules)};
}

ProbeSource::SystemCallRule SystemCallRuleFor(const RuleConfig& config) {
  return {config.rule, config.location != "exit", config.location != "entry"};
}

Result<const attach::Request*> AddFound(ProbeSource& source, attach::Request request, pid_t pid) {
  const std::string file = request.spec.file;
  WEFT_TRY_VALUE(added, source.Add(std::move(request), pid));
  if (std::ranges::count(source.UnfoundFiles(), file) == 0) return added;
  source.Remove(added);
  return Fail("there is no {} among the system's libraries or on the PATH; name it by its path",
              file);
}

class KernelChannel final : public sessions::ChannelSource {
 public:
  Result<> Start(const sessions::ChannelSetup& setup) {
    const control::ChannelConfig& config = setup.config;
    const uint64_t ring = sessions::RingSizeOf(config) * recording::PresentCpuCount();
    WEFT_TRY_VALUE(
        source, ProbeSource::Create(
                    {.contexts = sessions::ContextsOf(config),
                     .needs_all_contexts = true,
                     .channel = setup.index,
                     .deref = sessions::DerefOf(config),
                     .buffer_size = ring != 0 ? ring : sessions::kDefaultBudget,
                     .callee_provider = setup.follows_tail_calls ? sessions::kCalleeProvider : "",
                     .accepts =
                         [this](pid_t pid, uid_t user, gid_t group) {
                           return sessions::IsTracked(
                               trackers_, pid, {.own_pid = pid, .user = user, .group = group});
                         },
                     .on_notice =
                         [this, &sink = setup.declarations.sink(),
                          say = setup.on_notice](const std::string& text) {
                           if (notices_.size() == kMaxNotices || !notices_.insert(text).second)
                             return;
                           (void)sink.AddNotice(text);  // A sink that fails goes on failing.
                           say({text});
                         }}));
    source_ = std::move(source);
    source_->Start(setup.declarations);
    Result<> started = Apply(config, setup.trackers);
    if (!started) source_->Finish();
    return started;
  }

  Result<> Update(const control::ChannelConfig& config,
                  const control::Trackers& trackers) override {
    const control::Trackers before = trackers_;
    Result<> applied = Apply(config, trackers);
    if (!applied) (void)Apply(control::ChannelConfig(config_), before);
    return applied;
  }

  void AddDescriptors(std::vector<pollfd>& /*descriptors*/) const override {}

  bool Service(bool flush) override {
    if (const uint64_t now = flush ? recording::MonotonicNow() : 0; now > next_review_) {
      next_review_ = now + kReviewPeriod;
      if (NamesProcesses()) (void)Review();
    }
    return source_->Service(flush);
  }

  void Finish() override { source_->Finish(); }

  recording::BufferUsage Usage() const override {
    return {source_->program().waiting_bytes(), source_->program().ring_size()};
  }
  // Its one ring needs looking at even before any process has written to it.
  size_t process_count() const override { return std::max<size_t>(source_->process_count(), 1); }

 private:
  using Key = std::pair<std::string, std::string>;  // A location, and an event's name or none.

  Result<> Apply(const control::ChannelConfig& config, const control::Trackers& trackers) {
    std::map<Key, std::vector<EventRule>> wanted;
    std::vector<ProbeSource::SystemCallRule> system_calls;
    for (const RuleConfig& rule : config.rules) {
      if (rule.enabled && rule.kind == Kind::kSyscall)
        system_calls.push_back(SystemCallRuleFor(rule));
      if (rule.enabled && rule.kind == Kind::kUserspaceProbe)
        wanted[{rule.location, EventNameOf(rule)}].push_back(rule.rule);
    }
    std::erase_if(requests_, [&](const auto& known) {
      const auto found = wanted.find(known.first);
      const bool stays = found != wanted.end() && found->second == known.second->rules;
      if (!stays) source_->Remove(known.second);
      return !stays;
    });
    // What is in the ring is judged by the trackers that it was captured under.
    source_->Service(true);
    trackers_ = trackers;

    WEFT_TRY(Review());
    for (auto& [key, rules] : wanted) {
      if (requests_.contains(key)) continue;
      WEFT_TRY_VALUE(request, RequestFor(key.first, key.second, std::move(rules)));
      WEFT_TRY_VALUE(added, AddFound(*source_, std::move(request), 0));
      requests_[key] = added;
    }
    WEFT_TRY(source_->SetSystemCalls(system_calls));
    config_ = config;
    return {};
  }

  bool Lists(const std::string& attribute) const {
    return trackers_.contains(attribute) && !trackers_.at(attribute).all;
  }
  bool NamesProcesses() const { return Lists("pid") || Lists("vpid"); }

  std::vector<pid_t> Candidates() const {
    std::vector<pid_t> pids;
    if (Lists("pid")) return {trackers_.at("pid").values.begin(), trackers_.at("pid").values.end()};
    std::error_code error;
    for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
         entry.increment(error)) {
      if (const auto pid =
              static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10)))
        pids.push_back(pid);
    }
    return pids;
  }

  // Processes that are named get links of their own, so that no other pays for the probes.
  Result<> Review() {
    std::set<pid_t> wanted;
    for (const pid_t pid : NamesProcesses() ? Candidates() : std::vector<pid_t>()) {
      const Result<recording::ProcessStatus> status = recording::ReadStatus(pid);
      if (status && status->leader == pid && pid != getpid() &&
          sessions::IsTracked(trackers_, pid, *status))
        wanted.insert(pid);
    }
    for (const pid_t pid : source_->Watched()) {
      if (wanted.erase(pid) == 0) source_->Unwatch(pid);
    }
    WEFT_TRY(source_->WatchAll(!NamesProcesses()));
    for (const pid_t pid : wanted) {
      if (attach::ReadMappedFiles(pid).empty())
        continue;  // It has exited, but has not been waited for.
      Result<> watched = source_->Watch(pid, ProcessInfo::Origin::kAttach, false);
      if (!watched && watched.error().system_code != ESRCH) return watched;
    }
    return {};
  }

  std::unique_ptr<ProbeSource> source_;
  control::ChannelConfig config_;
  control::Trackers trackers_;
  std::map<Key, const attach::Request*> requests_;
  std::set<std::string> notices_;
  uint64_t next_review_ = 0;
};

class KernelDomain final : public sessions::DomainDriver {
 public:
  Result<std::vector<std::string>> CheckRule(const RuleConfig& rule) override {
    std::vector<std::string> lines;
    WEFT_TRY_VALUE(source, Plan(rule, probes::Deref::kDefault, lines));
    if (!rule.rule.filter.empty())
      std::ranges::move(filter::FindDoubts(rule.rule.filter, source->Classes(true)),
                        std::back_inserter(lines));
    return lines;
  }

  bool ForEachEvent(const RuleConfig& rule,
                    const std::function<bool(const EventClass&)>& is_enough) override {
    std::vector<std::string> said_before;
    const auto source = Plan(rule, probes::Deref::kAll, said_before);
    if (!source) return false;
    for (const EventClass& event : (*source)->Classes(true)) {
      if (is_enough(event)) break;
    }
    return true;
  }

  Result<> CheckContext(ContextType /*type*/) const override { return {}; }

  Result<std::unique_ptr<sessions::ChannelSource>> Start(
      const sessions::ChannelSetup& setup) override {
    auto channel = std::make_unique<KernelChannel>();
    WEFT_TRY(channel->Start(setup));
    return channel;
  }

 private:
  // As a channel would, but it is linked to no process. `notices` outlasts the source.
  static Result<std::unique_ptr<ProbeSource>> Plan(const RuleConfig& rule, probes::Deref deref,
                                                   std::vector<std::string>& notices) {
    if (rule.kind == Kind::kTracepoint)
      return Fail("with -k, Weft takes --userspace-probe and --syscall");
    const auto note = [&notices](const std::string& text) { notices.push_back(text); };
    WEFT_TRY_VALUE(source,
                   ProbeSource::Create({.deref = deref, .buffer_size = 0, .on_notice = note}));
    if (rule.kind == Kind::kSyscall) {
      WEFT_TRY(CheckSystemCall(rule.rule.pattern));
      WEFT_TRY(source->SetSystemCalls({SystemCallRuleFor(rule)}));
    } else {
      WEFT_TRY_VALUE(request, RequestFor(rule.location, EventNameOf(rule), {rule.rule}));
      WEFT_TRY(AddFound(*source, std::move(request), 0));
      if (!source->has_selected_probes())
        return Fail("no event of {} matches '{}'", rule.location, rule.rule.pattern);
    }
    return std::move(source);
  }

  static Result<> CheckSystemCall(const std::string& glob) {
    std::vector<std::string> names;
    for (const attach::SystemCall& call : attach::AllSystemCalls()) {
      if (GlobMatches(glob, names.emplace_back(call.name))) return {};
    }
    const std::vector<std::string> near = functions::NearNames(names, glob);
    return Fail("there is no system call {}{}", glob,
                near.empty() ? "" : fmt::format("; did you mean {}?", near[0]));
  }
};

}  // namespace

std::unique_ptr<sessions::DomainDriver> MakeKernelDomain() {
  return std::make_unique<KernelDomain>();
}

}  // namespace weft::consumerd
