#include "recording/traced_process.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>

#include "abi/shared_word.h"

namespace weft::recording {
namespace {

constexpr size_t kMaxNamedThreads = 1 << 16;
// The table of ids takes 24 bytes for each 256. This allows a million loads of small libraries.
constexpr uint32_t kMaxFirstId = 1U << 28;
// No process loses more between two looks, even if this one was stopped for a day.
constexpr uint64_t kMaxBelievableLoss = uint64_t{1} << 48;

const char* WhyOff(abi::ModuleState state) {
  switch (state) {
    case abi::ModuleState::kTooNew:
      return "it was built by a newer Weft than the libweft that it runs with; update that";
    case abi::ModuleState::kBadLayout:
      return "its link did not keep the sections weft_flags and weft_flags_end together and "
             "page-aligned";
    case abi::ModuleState::kNoRoom:
      return "its flags could not be shared; the process is at a limit on memory or file size";
    default:
      return nullptr;
  }
}

}  // namespace

Result<std::unique_ptr<TracedProcess>> TracedProcess::Attach(Pipeline& pipeline,
                                                             std::shared_ptr<const SharedFile> file,
                                                             pid_t pid, const ProcessStatus& status,
                                                             Arrival arrival,
                                                             uint32_t slot_options) {
  const Options& options = pipeline.options;
  BufferSizes sizes = options.buffers;
  if (options.contexts.Has(ContextType::kCallstackUser)) {
    sizes.least_sub_buffer = 64 << 10;
    slot_options |= abi::kWatchesCode;
  }
  if (options.hardware != nullptr) slot_options |= abi::kSendsToStm;
  WEFT_TRY_VALUE(claim, SlotClaim::Take(*file,
                                        {.policy = options.policy,
                                         .block_timeout_ms = options.block_timeout_ms,
                                         .clock = pipeline.clock.clock(),
                                         .options = slot_options},
                                        sizes));
  std::unique_ptr<TracedProcess> process(new TracedProcess(pipeline, std::move(file), pid));
  process->claim_ = std::move(claim);

  const abi::Control& control = process->file_->control();
  using Origin = ProcessInfo::Origin;
  const Origin born =
      (abi::LoadRelaxed(control.traits) & abi::kForked) != 0 ? Origin::kFork : Origin::kExec;
  process->info_ = {.pid = abi::LoadRelaxed(control.pid),
                    .parent_pid = status.parent,
                    .origin = arrival != Arrival::kFound ? born : Origin::kAttach,
                    .name = status.name,
                    .command = ReadCommandLine(pid),
                    .start_time = MonotonicNow()};
  process->checked_time_ = process->info_.start_time;
  const uint32_t index = pipeline.declarations.BeginProcess(pid, process->info_);
  process->info_.index = index;

  const abi::SlotConfig& config = process->claim_->config();
  if (options.hardware != nullptr) WEFT_TRY(process->OpenHardware());
  for (uint32_t i = 0; !process->hardware_ && i < config.cpu_rings + config.locked_rings; ++i) {
    process->rings_.emplace_back(process->claim_->RingAt(i), index,
                                 i < config.cpu_rings ? i : kUnknownCpu, process->info_.start_time);
  }
  process->polled_ = {&control.request, &process->claim_->slot().cleared_flags,
                      process->claim_->RingAt(0).header, process->claim_->RingAt(0).table,
                      process->rings_.data()};
  process->claim_->Publish();
  process->UpdateModules();
  return process;
}

Result<> TracedProcess::OpenHardware() {
  const ring::Ring ring = claim_->RingAt(0);
  const Options& options = pipeline_.options;
  WEFT_TRY_VALUE(writer, options.hardware->Open(
                             options, {pid_,
                                       info_,
                                       directory_.monotonic_offset(),
                                       claim_->slot(),
                                       {ring.data, size_t{ring.sub_buffer_count} << ring.shift},
                                       [this](const std::string& text) { Notice(text); }}));
  hardware_ = std::move(writer);
  return {};
}

TracedProcess::~TracedProcess() { pipeline_.declarations.ReleaseProcess(info_.index); }

void TracedProcess::Notice(std::string_view what) {
  pipeline_.Notice(fmt::format("{} ({}): {}", info_.name, pid_, what));
}

// Also clears what a dead consumer has left in this slot.
void TracedProcess::SetFlags(const LoadedModule& loaded, bool on) const {
  if (loaded.flags.data() == nullptr) return;
  const auto bit = static_cast<uint8_t>(1U << claim_->index());
  const auto set = [bit](uint8_t& byte, bool wanted) {
    if (((abi::LoadRelaxed(byte) & bit) != 0) == wanted) return;
    // Release: pairs with the runtime, which must see the plans and the rings first.
    wanted ? __atomic_fetch_or(&byte, bit, __ATOMIC_RELEASE)
           : __atomic_fetch_and(&byte, ~bit, __ATOMIC_RELEASE);
  };
  auto* flags = reinterpret_cast<abi::Flag*>(loaded.flags.data());
  const bool has_plans = on && plans_.at(loaded.module).offset.has_value();
  for (size_t i = 0; i < loaded.module->flags.size(); ++i) {
    const abi::Flag wanted = loaded.module->FlagFor(i, has_plans);
    if (!on) set(flags[i].enabled, false);
    if (on && wanted.enabled != 0) set(flags[i].planned, wanted.planned != 0);
    if (on) set(flags[i].enabled, wanted.enabled != 0);
  }
}

bool TracedProcess::ClearUnwanted(const LoadedModule& loaded) const {
  auto* flags = reinterpret_cast<abi::Flag*>(loaded.flags.data());
  const auto bit = static_cast<uint8_t>(1U << claim_->index());
  bool cuts_calls = false;
  for (size_t i = 0; i < loaded.module->flags.size(); ++i) {
    if (loaded.module->flags[i].enabled != 0 || (abi::LoadRelaxed(flags[i].enabled) & bit) == 0)
      continue;
    __atomic_fetch_and(&flags[i].enabled, ~bit, __ATOMIC_RELAXED);
    const abi::Probe* probe = loaded.module->table.probes()[i].probe;
    cuts_calls |= probe != nullptr && probe->role != abi::ProbeRole::kPlain;
  }
  return cuts_calls;
}

Result<> TracedProcess::AddModule(uint32_t index, const abi::ModuleEntry& entry) {
  if (const char* why = WhyOff(entry.state)) {
    const auto file = pipeline_.options.module_finder->Locate(pid_, entry);
    return Fail("{} is not traced: {}", file ? file->path : "a module", why);
  }
  if (entry.first_id >= kMaxFirstId && entry.first_id < abi::kMaxIds)
    return Fail("a module is not traced: it has loaded too many, or its control page is damaged");
  if (entry.first_id % abi::kIdsPerPage != 0 ||
      uint64_t{entry.first_id} + entry.flag_count > abi::kMaxIds) {
    return Fail("its control page is damaged");
  }
  WEFT_TRY_VALUE(flags, file_->Map(entry.flags_offset, entry.flag_count * sizeof(abi::Flag)));
  WEFT_TRY_VALUE(module, pipeline_.catalog.Find(pid_, entry));
  if (hardware_ != nullptr) WEFT_TRY(hardware_->AddModule(index, entry, *module));
  abi::StoreRelaxed(file_->control().modules[index].schema_key, module->key);
  directory_.Add(*module, entry.first_id, entry.flags_address, index);
  modules_[index] = {entry.first_id, module, std::move(flags)};
  SetPlans(index);
  SetFlags(modules_[index], enabled_);
  return {};
}

void TracedProcess::SetPlans(uint32_t index) {
  const Module& module = *modules_[index].module;
  const auto [plans, is_new] = plans_.try_emplace(&module);
  if (is_new) plans->second = {module.plans_version, claim_->AddPlans(module.plans)};
  if (!plans->second.offset) {
    Notice(
        "there is no room for the plans of a module, so its probes follow no pointer, and those "
        "with a filter or a context are off");
  }
  // Probes that are being turned off go on with their old plans.
  if (!plans->second.offset || module.plans.empty()) return;
  // Release: pairs with the runtime, which then reads the plans.
  abi::StoreRelease(file_->control().modules[index].plans[claim_->index()], *plans->second.offset);
}

void TracedProcess::Reselect() {
  uint64_t size = 0;
  bool changed = false;
  for (const auto& [module, plans] : plans_) {
    size += module->plans.size();
    changed |= plans.version != module->plans_version;
  }
  if (changed) {
    claim_->RenewPlans(size);
    plans_.clear();
  }
  const uint64_t start = MonotonicNow();
  bool cuts_calls = false;
  for (uint32_t i = 0; i < modules_.size(); ++i) {
    if (modules_[i].module == nullptr) continue;
    // A probe that is turned off must not run unfiltered meanwhile, for want of a plan.
    cuts_calls |= ClearUnwanted(modules_[i]);
    SetPlans(i);
    SetFlags(modules_[i], enabled_);
  }
  // Or an entry from before could be taken to belong to a return from when they are on again.
  if (cuts_calls) {
    (void)pipeline_.sink.WriteGap(
        {info_.index, kUnknownCpu, start, MonotonicNow(), 0, pipeline_.options.channel});
  }
}

bool TracedProcess::UpdateModules() {
  abi::Control& control = file_->control();
  abi::Slot& slot = claim_->slot();
  // Acquire, all of these: they pair with the runtime's Publish and SwitchOff.
  if (const uint32_t cleared = abi::LoadAcquire(slot.cleared_flags); cleared != cleared_flags_) {
    cleared_flags_ = cleared;
    for (const LoadedModule& loaded : modules_) SetFlags(loaded, enabled_);
  }
  const uint32_t request = abi::LoadAcquire(control.request);
  if (request == request_) return false;
  request_ = request;

  const size_t callee_count = pipeline_.catalog.callee_count();
  modules_.resize(std::clamp<size_t>(abi::LoadAcquire(control.module_count), modules_.size(),
                                     abi::kMaxModules));
  for (uint32_t i = 0; i < modules_.size(); ++i) {
    const abi::ModuleState state = abi::LoadAcquire(control.modules[i].state);
    abi::ModuleEntry entry = control.modules[i];
    entry.state = state;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);  // Keeps the copy ahead of the second look.
    // An entry that is being rewritten comes with a request of its own.
    if (state == abi::ModuleState::kUnused || state == abi::ModuleState::kUnloaded ||
        abi::LoadAcquire(control.modules[i].state) != state ||
        entry.first_id == modules_[i].first_id) {
      continue;
    }
    modules_[i] = {entry.first_id};
    if (const Result<> added = AddModule(i, entry); !added) Notice(added.error().message);
  }
  directory_.LookAtCode();
  if (pipeline_.catalog.callee_count() != callee_count) {
    pipeline_.catalog.Reselect();
    Reselect();
  }
  abi::StoreRelease(slot.acknowledged, request);
  syscall(SYS_futex, &slot.acknowledged, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  return true;
}

uint64_t TracedProcess::DrainRings(std::optional<uint64_t> flush_time) {
  uint64_t bytes = 0;
  for (RingDrain& ring : rings_) bytes += ring.Drain(pipeline_, directory_, flush_time, new_tids_);
  NameThreads();
  return bytes;
}

void TracedProcess::NameThreads() {
  if (named_tids_.size() > kMaxNamedThreads) named_tids_.clear();
  for (const uint32_t tid : new_tids_) {
    // In another pid namespace, its thread ids are not those of /proc.
    if (info_.pid != pid_ || !named_tids_.insert(tid).second) continue;
    const std::string name = ReadThreadName(pid_, static_cast<pid_t>(tid));
    if (!name.empty() && name != info_.name)
      (void)pipeline_.sink.NameThread(info_.index, static_cast<int32_t>(tid), name);
  }
  new_tids_.clear();
}

void TracedProcess::ReportTroubles(uint64_t now) {
  const abi::Slot& slot = claim_->slot();
  const uint64_t lost = abi::LoadRelaxed(slot.unplaced_lost) - unplaced_lost_;
  unplaced_lost_ += lost;
  if (lost != 0 && lost < kMaxBelievableLoss) {
    (void)pipeline_.sink.WriteGap({info_.index, kUnknownCpu, checked_time_,
                                   std::max(now, MonotonicNow()), lost, pipeline_.options.channel});
  }
  checked_time_ = now;

  if (lost >= kMaxBelievableLoss || std::ranges::any_of(rings_, &RingDrain::damaged)) {
    return Notice(
        "it has overwritten its own buffers, so more events may be missing than are counted as "
        "lost");
  }
  if (const uint32_t error = abi::LoadRelaxed(slot.map_error)) {
    Notice(fmt::format(
        "it cannot map its buffers ({}), so its events are lost; try a smaller --buffer-size",
        std::strerror(static_cast<int>(error))));
  }
  if (abi::LoadRelaxed(slot.missed_modules) != 0)
    Notice("the first events of a library that it loaded were missed");
  if (abi::LoadRelaxed(slot.untraced_children) != 0) {
    Notice(
        "a child of it is not traced: it is in a sandbox, out of descriptors, or cannot reach this "
        "recorder");
  }
  if (abi::LoadRelaxed(file_->control().modules_left_out) != 0) {
    Notice(fmt::format(
        "a library is not traced: it was loaded in a sandbox, or beyond the limit of {}",
        abi::kMaxModules));
  }
}

bool TracedProcess::Service(bool flush, uint64_t now) {
  bool busy = UpdateModules();
  if (hardware_ != nullptr) busy |= hardware_->Service(flush);
  if (!pipeline_.options.holds_events) {
    busy |= DrainRings(flush ? std::optional(now) : std::nullopt) >=
            (uint64_t{1} << claim_->config().sub_buffer_shift) / 2;
  }
  if (flush) ReportTroubles(now);
  return busy;
}

void TracedProcess::Collect() {
  DrainRings(MonotonicNow());
  ReportTroubles(MonotonicNow());
}

BufferUsage TracedProcess::Usage() const {
  const abi::SlotConfig& config = claim_->config();
  BufferUsage usage{.size = uint64_t{config.sub_buffer_count} << config.sub_buffer_shift};
  for (uint32_t i = 0; i < rings_.size(); ++i) {
    const ring::Ring ring = claim_->RingAt(i);
    const uint64_t commit = abi::LoadRelaxed(ring.header->commit);
    const uint32_t whole = ring.Generation(commit) - abi::LoadRelaxed(ring.header->consumed);
    usage.used =
        std::clamp((uint64_t{whole} << ring.shift) + ring.Offset(commit), usage.used, usage.size);
  }
  return usage;
}

bool TracedProcess::IsSandboxed() const {
  return (abi::LoadRelaxed(file_->control().traits) & abi::kSandboxed) != 0;
}

void TracedProcess::Disable() {
  enabled_ = false;
  disabled_time_ = MonotonicNow();
  for (const LoadedModule& loaded : modules_) SetFlags(loaded, false);
}

void TracedProcess::Finish(bool ended, std::optional<int> wait_status) {
  // The flags of one that has ended stay set: a child from a raw clone() shares them until its
  // first probe, which is how it comes to be traced.
  Collect();
  // As with a ring that stays locked, the range is then not used again.
  if (hardware_ != nullptr && hardware_->Finish(ended, wait_status))
    abi::StoreRelaxed(claim_->RingAt(0).header->lock, 1);
  if (ended) pipeline_.declarations.EndProcess(info_.index, MonotonicNow(), wait_status);
  if (!ended) pipeline_.declarations.LeaveProcess(info_.index, disabled_time_);
}

}  // namespace weft::recording
