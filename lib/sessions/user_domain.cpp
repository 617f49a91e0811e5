#include "sessions/user_domain.h"

#include <algorithm>

#include "abi/shared_word.h"
#include "recording/ring_source.h"
#include "schema/context.h"

namespace weft::sessions {
namespace {

using discovery::Process;

// A process may change its user, and one that had no slot may have one by now.
constexpr uint64_t kReviewPeriod = 1'000'000'000;
constexpr uint64_t kLookLasts = 200'000'000;
// A notice is given once in this time, and only so many in all.
constexpr uint64_t kNoticePeriod = 3'600'000'000'000;

std::vector<EventRule> EnabledRules(const control::ChannelConfig& config) {
  std::vector<EventRule> rules;
  for (const control::RuleConfig& rule : config.rules) {
    if (rule.enabled) rules.push_back(rule.rule);
  }
  return rules;
}

recording::Options OptionsFor(const ChannelSetup& setup, recording::ModuleFinder* finder) {
  const control::ChannelConfig& config = setup.config;
  recording::Options options;
  options.rules = EnabledRules(config);
  options.contexts = ContextsOf(config);
  options.channel = setup.index;
  options.deref = DerefOf(config);
  const bool blocks = config.blocking_timeout != 0;
  options.policy = config.overwrite.value_or(false) ? abi::FullPolicy::kOverwrite
                   : blocks                         ? abi::FullPolicy::kBlock
                                                    : abi::FullPolicy::kDiscard;
  options.block_timeout_ms = (config.blocking_timeout + 999'999) / 1'000'000;
  options.buffers = {kDefaultBudget, RingSizeOf(config), config.sub_buffer_size};
  options.holds_events = setup.is_flight_recorder;
  options.is_daemon = true;
  options.follows_tail_calls = setup.follows_tail_calls;
  options.ignore_seccomp = config.ignore_seccomp;
  options.module_finder = finder;
  return options;
}

class UserChannel final : public ChannelSource, discovery::ProcessObserver {
 public:
  UserChannel(const ChannelSetup& setup, discovery::ProcessTable& processes,
              recording::ModuleFinder* finder, std::unique_ptr<recording::Hardware> hardware,
              int& count)
      : processes_(processes),
        count_(++count),
        trackers_(setup.trackers),
        hardware_(std::move(hardware)),
        options_(OptionsFor(setup, finder)),
        catalog_(options_),
        rings_(options_, catalog_, setup.declarations) {
    options_.on_notice = [this, on_notice = setup.on_notice](const std::string& text) {
      on_notice({text, notice_code_});
    };
    options_.hardware = hardware_.get();
  }
  ~UserChannel() override {
    processes_.Forget(*this);
    --count_;
  }

  Result<> Start() {
    if (hardware_ != nullptr) rings_.pipeline().Notice(hardware_->Describe());
    return processes_.Observe(*this);
  }

  Result<> Update(const control::ChannelConfig& config,
                  const control::Trackers& trackers) override {
    trackers_ = trackers;
    Review();
    if (std::vector<EventRule> rules = EnabledRules(config); rules != options_.rules) {
      options_.rules = std::move(rules);
      rings_.Reselect();
    }
    return {};
  }

  void AddDescriptors(std::vector<pollfd>& /*descriptors*/) const override {}

  bool Service(bool flush) override {
    if (const uint64_t now = flush ? recording::MonotonicNow() : 0; now > next_review_) {
      next_review_ = now + kReviewPeriod;
      if (lacks_slots_ || TracksOwners()) Review();
      if (now > next_notices_) rings_.pipeline().notices.clear();
      if (now > next_notices_) next_notices_ = now + kNoticePeriod;
    }
    return rings_.Service(flush);
  }

  void Collect() override { rings_.Collect(); }

  void FollowCallee(uint32_t key) override {
    if (catalog_.AddCallee(key)) rings_.Reselect();
  }

  void Finish() override {
    processes_.Forget(*this);
    rings_.Finish();
  }

  std::vector<std::string> Doubts() const override {
    std::vector<std::string> lines;
    for (const EventRule& rule : options_.rules)
      std::ranges::move(catalog_.FindDoubts(rule), std::back_inserter(lines));
    for (const std::string& pattern : UnmatchedPatterns()) lines.push_back(NoMatchFor(pattern));
    return lines;
  }

  std::vector<std::string> UnmatchedPatterns() const override {
    return catalog_.has_modules() ? catalog_.UnmatchedPatterns() : std::vector<std::string>();
  }

  recording::BufferUsage Usage() const override { return rings_.Usage(); }
  size_t process_count() const override { return rings_.process_count(); }

 private:
  void OnArrival(const Process& process) override {
    if (IsTracked(trackers_, process.pid, process.status)) Attach(process, process.status);
  }

  void OnEnd(const Process& process, std::optional<int> wait_status) override {
    rings_.End(process.inode(), wait_status);
  }

  void OnTrouble(pid_t pid, const recording::ProcessStatus& status,
                 const std::string& what) override {
    if (IsTracked(trackers_, pid, status))
      rings_.pipeline().Notice(fmt::format("{} ({}): {}", status.name, pid, what));
  }

  bool TracksOwners() const {
    return std::ranges::any_of(trackers_, [](const auto& entry) {
      return !entry.second.all && !entry.first.ends_with("pid");
    });
  }

  void Attach(const Process& process, recording::ProcessStatus status) {
    // It may have installed a seccomp filter since it was first seen.
    if (process.arrival == recording::Arrival::kFound)
      status = recording::ReadStatus(process.pid).value_or(status);
    const Result<> attached = rings_.Attach(process.file, process.pid, status, process.arrival);
    if (attached) return;
    notice_code_ = attached.error().system_code;
    lacks_slots_ |= notice_code_ == EBUSY;
    rings_.pipeline().Notice(fmt::format("{} ({}) is not traced: {}", status.name, process.pid,
                                         attached.error().message));
    notice_code_ = 0;
  }

  void Review() {
    lacks_slots_ = false;
    std::set<ino_t> leaving;
    processes_.ForEach([&](const Process& process) {
      const recording::ProcessStatus status =
          TracksOwners() ? recording::ReadStatus(process.pid).value_or(process.status)
                         : process.status;
      if (!IsTracked(trackers_, process.pid, status)) {
        leaving.insert(process.inode());
      } else if (!rings_.Knows(process.inode())) {
        Attach(process, status);
      }
    });
    rings_.Detach([&leaving](ino_t inode) { return leaving.contains(inode); });
  }

  discovery::ProcessTable& processes_;
  int& count_;
  control::Trackers trackers_;
  std::unique_ptr<recording::Hardware> hardware_;
  recording::Options options_;
  recording::ModuleCatalog catalog_;
  recording::RingSource rings_;
  bool lacks_slots_ = false;
  int notice_code_ = 0;
  uint64_t next_review_ = 0;
  uint64_t next_notices_ = recording::MonotonicNow() + kNoticePeriod;
};

}  // namespace

void UserDomain::ForEachModule(
    const std::function<void(const Process&, const recording::Module&)>& visit) {
  std::set<const recording::Module*> found;
  processes_.Refresh();
  processes_.ForEach([&](const Process& process) {
    const abi::Control& control = process.file->control();
    // Acquire: pairs with the runtime's Publish.
    const uint32_t count = std::min(abi::LoadAcquire(control.module_count), abi::kMaxModules);
    for (uint32_t i = 0; i < count; ++i) {
      const abi::ModuleEntry entry = control.modules[i];
      if (entry.state != abi::ModuleState::kLoaded) continue;
      const Result<recording::Module*> module = catalog_.Find(process.pid, entry);
      if (!module) continue;
      found.insert(*module);
      visit(process, **module);
    }
  });
  catalog_.ForgetUnused(found.size());
  looked_time_ = recording::MonotonicNow();
}

Result<std::vector<std::string>> UserDomain::CheckRule(const control::RuleConfig& rule) {
  if (rule.kind != control::RuleConfig::Kind::kTracepoint)
    return Fail("user-space probes and system calls go with -k");
  // A saved session may have hundreds of filters, and one look serves them all.
  if (!rule.rule.filter.empty() && recording::MonotonicNow() > looked_time_ + kLookLasts)
    ForEachModule([](const Process&, const recording::Module&) {});
  return catalog_.FindDoubts(rule.rule);
}

bool UserDomain::ForEachEvent(const control::RuleConfig& rule,
                              const std::function<bool(const EventClass&)>& is_enough) {
  std::set<const recording::Module*> modules;
  ForEachModule([&](const Process&, const recording::Module& module) { modules.insert(&module); });
  for (const recording::Module* module : modules) {
    for (const probes::ProbeRef& probe : module->table.probes()) {
      if (probe.probe == nullptr) continue;
      EventClass event = module->table.Describe(probe);
      if (!rule.rule.Matches(event)) continue;
      event.fields = probes::MakeEventFormat(module->table, probe, probes::Deref::kAll).fields;
      if (is_enough(event)) return true;
    }
  }
  return !modules.empty();
}

Result<> UserDomain::CheckContext(ContextType type) const {
  if (NeedsKernel(type))
    return Fail("only the kernel knows {}, so it goes with -k", ContextName(type));
  return {};
}

Result<std::unique_ptr<ChannelSource>> UserDomain::Start(const ChannelSetup& setup) {
  if (channel_count_ >= abi::kSlotCount) {
    return tl::unexpected(
        Error{fmt::format("all {} recording slots are in use: each active channel takes one in "
                          "every process, and "
                          "event triggers one together; stop a session or disable a channel",
                          abi::kSlotCount),
              EBUSY});
  }
  WEFT_TRY_VALUE(hardware, setup.may_use_hardware && open_hardware_
                               ? open_hardware_()
                               : std::unique_ptr<recording::Hardware>());
  if (hardware != nullptr && ContextsOf(setup.config).Has(ContextType::kCallstackUser))
    return Fail("call stacks cannot go through trace hardware; run `tracectl use-hardware none`");
  auto channel = std::make_unique<UserChannel>(setup, processes_, options_.module_finder,
                                               std::move(hardware), channel_count_);
  WEFT_TRY(channel->Start());
  return channel;
}

std::vector<control::ProcessListing> UserDomain::List() {
  std::map<pid_t, control::ProcessListing> listings;
  ForEachModule([&listings](const Process& process, const recording::Module& module) {
    control::ProcessListing& listing = listings[process.pid];
    listing.pid = process.pid;
    listing.name = process.status.name;
    for (const probes::ProbeRef& probe : module.table.probes()) {
      if (probe.probe == nullptr) continue;
      const EventClass event = module.table.Describe(probe);
      if (event.role == EventRole::kTailReturn) continue;
      control::ProbeListing& listed = listing.probes.emplace_back();
      listed = {event.Name(), event.log_level};
      for (const abi::Argument& argument : probe.probe->arguments)
        listed.fields.emplace_back(argument.name, argument.type_name);
    }
  });
  std::vector<control::ProcessListing> sorted;
  for (auto& [pid, listing] : listings) {
    const auto key = [](const control::ProbeListing& one) {
      return std::tie(one.name, one.fields);
    };
    std::ranges::sort(listing.probes, {}, key);
    listing.probes.erase(std::ranges::unique(listing.probes, {}, key).begin(),
                         listing.probes.end());
    sorted.push_back(std::move(listing));
  }
  return sorted;
}

}  // namespace weft::sessions
