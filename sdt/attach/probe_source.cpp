#include "attach/probe_source.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "abi/shared_word.h"
#include "recording/clock_map.h"
#include "schema/event.h"

namespace weft::attach {
namespace {

using Origin = ProcessInfo::Origin;

// Draining more at one go than this means that the ring is busy.
constexpr uint64_t kBusyBytes = 256 << 10;

// Makes the slot give ids as `pid` sees them.
void SetNamespace(WeftSlot& slot, pid_t pid) {
  constexpr ino_t kHostNamespace = 0xeffffffc;
  struct stat space{};
  stat(fmt::format("/proc/{}/ns/pid", pid).c_str(), &space);
  slot.namespace_device = space.st_dev;
  slot.namespace_inode = space.st_ino != kHostNamespace ? space.st_ino : 0;
}

ScopedFd WatchExit(pid_t pid) {
  return ScopedFd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
}

bool HasThreads(pid_t pid) {
  struct stat folder{};
  return stat(fmt::format("/proc/{}/task", pid).c_str(), &folder) == 0 && folder.st_nlink > 3;
}

bool HasExited(const ScopedFd& exit) {
  pollfd watched{exit.get(), POLLIN, 0};
  return !exit || poll(&watched, 1, 0) > 0;
}

}  // namespace

ProbeSource::ProbeSource(SourceOptions options, std::unique_ptr<Program> program)
    : options_(std::move(options)),
      settings_(SettingsFor(options_)),
      program_(std::move(program)),
      sites_(*program_, options_.deref, options_.callee_provider),
      requests_(sites_, options_.on_notice),
      system_calls_(*program_, sites_) {
  SetNamespace(program_->slot(0), getpid());
  program_->slot(0).pid = getpid();
  everyone_.image.info.index = kAnyProcess;
  if (options_.contexts.Has(ContextType::kPthreadId)) program_->NeedThreadPointer();
}

ProbeSource::~ProbeSource() = default;

Result<std::unique_ptr<ProbeSource>> ProbeSource::Create(
    SourceOptions options, const std::function<Result<>(ProbeSource&)>& meanwhile) {
  WEFT_TRY_VALUE(program,
                 Program::Start(SettingsFor(options), options.buffer_size, options.blocks));
  std::unique_ptr<ProbeSource> source(new ProbeSource(std::move(options), std::move(program)));
  if (meanwhile) WEFT_TRY(meanwhile(*source));
  WEFT_TRY(source->program_->FinishLoading());
  return source;
}

void ProbeSource::FollowNewCallees() {
  for (const auto& [number, key] : writer_->TakeNewCallees()) {
    const SiteInfo& site = *sites_.Find(number);
    RequestList::Entry* entry = requests_.Find(site.request);
    if (entry == nullptr || site.file->binary().IsRewritten()) continue;
    Result<> followed = requests_.PlanCallees(*entry, site.file->binary(), {key});
    if (followed) followed = LinkAll();
    if (!followed) Notice("a tail call is not followed: " + followed.error().message);
  }
}

Result<const Request*> ProbeSource::Add(Request request, pid_t pid) {
  for (const EventRule& rule : request.rules) {
    if (rule.filter.find("pthread_id") != std::string::npos) program_->NeedThreadPointer();
  }
  RequestList::Entry& entry = requests_.Add(std::move(request));
  if (entry.request.is_hold) return &entry.request;
  const Result<> added = [&]() -> Result<> {
    WEFT_TRY(requests_.PlanFor(entry, pid));
    for (auto& [watched, process] : watched_) {
      process.seen_files.clear();
      requests_.PlanLibraries(process.pid, process.seen_files, true);
    }
    return LinkAll();
  }();
  if (added) return &entry.request;
  Remove(&entry.request);
  return tl::unexpected(added.error());
}

void ProbeSource::Unlink(const ProbeSet& set) {
  if (auto link = everyone_.links.extract(&set)) closer_.Close(std::move(link.mapped()));
  for (auto& [pid, process] : watched_) {
    if (auto link = process.links.extract(&set)) closer_.Close(std::move(link.mapped()));
  }
}

// The kernel keeps a probe by inode and offset. So a file that is built again has none, and one
// that is overwritten has them in the middle of other instructions.
void ProbeSource::FollowFiles(bool is_held) {
  std::set<std::string> written;
  for (const std::shared_ptr<ProbeSet>& set : requests_.TakeRewritten()) {
    Unlink(*set);
    written.insert(set->path);
  }
  if (!written.empty()) {
    for (auto& [pid, process] : watched_) process.seen_files.clear();
    closer_.Wait();
  }
  for (const std::string& path : written)
    Notice(fmt::format("{} has been written to, so its old probes are removed", path));
  requests_.PlanNewBuilds(is_held, [this] { return LinkAll(); });
}

void ProbeSource::Remove(const Request* request) {
  for (const std::shared_ptr<ProbeSet>& set : requests_.Find(request)->sets) Unlink(*set);
  closer_.Wait();
  if (writer_) Drain(true);
  requests_.Remove(request);
}

void ProbeSource::Start(Declarations& declarations) {
  writer_.emplace(options_, sites_, declarations);
}

Result<> ProbeSource::LinkAll() {
  if (watches_all_) WEFT_TRY(LinkAll(everyone_));
  for (auto& [pid, process] : watched_) {
    if (Result<> linked = LinkAll(process); !linked && linked.error().system_code != ESRCH)
      return linked;
  }
  return {};
}

Result<> ProbeSource::LinkAll(Process& process) {
  for (const RequestList::Entry& entry : requests_.entries()) {
    for (const std::shared_ptr<ProbeSet>& set : entry.sets) {
      if (process.links.contains(set.get()) || !CanRaiseSemaphores(*set, process.pid)) continue;
      if (process.pid == 0 && set->shadowed_semaphore != 0)
        Notice(fmt::format(
            "processes that load {} from now on miss the SDT probes that test a semaphore, as the "
            "kernel raises another copy of it; probe them one by one, or link it with -z "
            "separate-loadable-segments",
            set->path));
      Result<Link> link =
          program_->Attach(set->binary->OpenPath(), set->probes, process.slot, process.pid);
      if (!link)
        return tl::unexpected(
            Error{fmt::format("cannot attach to {}: {}", set->path, link.error().message),
                  link.error().system_code});
      for (const uint32_t refused : link->refused) {
        const SiteInfo& site = *sites_.Find(refused);
        Notice(
            fmt::format("the kernel refuses a probe at {:#x} in {}, so some {} events are missing",
                        site.site->address, set->path, site.Describe(*site.site).Name()));
        std::erase_if(set->probes, [&](const Probe& probe) { return probe.site == refused; });
      }
      process.links.emplace(set.get(), std::move(*link));
    }
  }
  return {};
}

Result<> ProbeSource::Watch(pid_t pid, Origin origin, bool is_gated) {
  const Result<recording::ProcessStatus> status = recording::ReadStatus(pid);
  if (!status) return tl::unexpected(Error{"it has exited", ESRCH});
  if (origin == Origin::kAttach && recording::LiveThread(pid) != pid)
    return Fail(
        "the kernel cannot limit probes to a process whose first thread has exited; probe all "
        "processes");
  if (is_gated) FollowFiles(true);
  const size_t slot = std::find(by_slot_.begin() + 1, by_slot_.end(), nullptr) - by_slot_.begin();
  if (slot == kMaxSlots)
    return Fail("no more than {} processes can be attached to at once", kMaxSlots - 1);
  by_slot_.resize(std::max(by_slot_.size(), slot + 1));
  Process& process = watched_[pid];
  by_slot_[slot] = &process;
  process = {pid, static_cast<uint32_t>(slot),
             writer_->Begin(pid, origin, "", recording::MonotonicNow())};
  process.checked_time = process.image.info.start_time;
  program_->slot(slot) = {.pid = static_cast<uint32_t>(status->own_pid), .is_gated = is_gated};
  SetNamespace(program_->slot(slot), pid);
  if (!is_gated) Ungate(pid);
  program_->Track(pid, slot);
  // A child from fork() has what its parent had.
  if (origin != Origin::kFork) requests_.PlanLibraries(process.pid, process.seen_files, true);
  Result<> linked = LinkAll(process);
  if (!linked && linked.error().system_code == ESRCH) linked.error().message = "it has exited";
  if (!linked) Unwatch(pid);
  return linked;
}

void ProbeSource::Ungate(pid_t pid) {
  const auto found = watched_.find(pid);
  if (found == watched_.end()) return;
  program_->slot(found->second.slot).is_gated = 0;
  found->second.exit = WatchExit(pid);
  found->second.exec.emplace(pid);
}

void ProbeSource::Restart(Process& process, std::string_view name, uint64_t time) {
  if (process.slot != 0) ReportLoss(process);
  writer_->End(process.image, true, std::nullopt);
  process.image = writer_->Begin(process.pid, Origin::kExec, name, time);
  process.seen_files.clear();
  if (process.exec) process.exec.emplace(process.pid);
}

void ProbeSource::OnExec(pid_t pid, bool needs_new_links) {
  const auto found = watched_.find(pid);
  if (found == watched_.end()) return;
  Drain(true);
  Process& process = found->second;
  if (needs_new_links) {
    CloseLinks(process);
    closer_.Wait();
  }
  // The new program is not relocated yet, so this undoes just what the kernel has done to it.
  const auto waits = [](const auto& link) { return link.first->shadowed_semaphore != 0; };
  if (!process.exec) std::erase_if(process.links, waits);
  Restart(process, "", recording::MonotonicNow());
  if (!process.exec) FollowFiles(true);
  OnLibraries(pid, !process.exec);
}

void ProbeSource::OnLibraries(pid_t pid, bool is_held) {
  const auto found = watched_.find(pid);
  if (found == watched_.end()) return;
  Process& process = found->second;
  requests_.PlanLibraries(process.pid, process.seen_files, is_held);
  if (process.image.stacks && !process.exec) process.image.stacks->Refresh();
  if (const Result<> linked = LinkAll(process); !linked && linked.error().system_code != ESRCH)
    Notice(fmt::format("{} ({}): {}", process.image.info.name, pid, linked.error().message));
}

void ProbeSource::CloseLinks(Process& process) {
  for (auto& [set, link] : std::exchange(process.links, {})) closer_.Close(std::move(link));
}

void ProbeSource::Retire(pid_t pid, bool has_ended, std::optional<int> wait_status) {
  const auto found = watched_.find(pid);
  if (found == watched_.end()) return;
  Process& process = found->second;
  program_->Track(pid, 0);
  CloseLinks(process);
  if (!has_ended) closer_.Wait();
  Drain(true);
  ReportLoss(process);
  writer_->End(process.image, has_ended, wait_status);
  by_slot_[process.slot] = nullptr;
  watched_.erase(found);
}

void ProbeSource::OnExit(pid_t pid, std::optional<int> wait_status) {
  Retire(pid, true, wait_status);
}
void ProbeSource::Unwatch(pid_t pid) { Retire(pid, false, std::nullopt); }

Result<> ProbeSource::WatchAll(bool is_on) {
  if (is_on == watches_all_) return {};
  watches_all_ = is_on;
  program_->controls()[kWeftTracksAll] = is_on;
  if (is_on) {
    everyone_.checked_time = recording::MonotonicNow();
    return LinkAll(everyone_);
  }
  CloseLinks(everyone_);
  closer_.Wait();
  Drain(true);
  ReportLoss(everyone_);
  for (auto& [pid, process] : std::exchange(found_, {}))
    writer_->End(process.image, HasExited(process.exit), std::nullopt);
  return {};
}

ProbeSource::Process* ProbeSource::Found(const WeftRecord& record) {
  const auto pid = static_cast<pid_t>(record.pid);
  const std::string_view name(record.name, strnlen(record.name, sizeof record.name));
  if (const WeftExtras* extras = ExtrasOf(record, settings_);
      extras != nullptr && options_.accepts) {
    const auto [verdict, is_new] = accepted_.try_emplace({pid, extras->owners});
    if (is_new)
      verdict->second =
          options_.accepts(pid, static_cast<uid_t>(extras->owners), extras->owners >> 32);
    if (!verdict->second) return nullptr;
  }
  auto found = found_.find(pid);
  if (found == found_.end()) {
    const bool is_first_thread = record.tid == record.pid;
    const std::string own = is_first_thread ? "" : recording::ReadThreadName(pid, pid);
    found = found_
                .emplace(pid, Process{pid, 0,
                                      writer_->Begin(pid, Origin::kAttach, own.empty() ? name : own,
                                                     record.time)})
                .first;
    found->second.exit = WatchExit(pid);
    found->second.exec.emplace(pid);
  }
  Process& process = found->second;
  const auto known = process.image.thread_names.find(record.tid);
  if (record.tid == record.pid && known != process.image.thread_names.end() &&
      std::memcmp(known->second.data(), record.name, sizeof record.name) != 0 &&
      process.exec->MayHaveHappened()) {
    Restart(process, name, record.time);
  }
  return &process;
}

void ProbeSource::Deliver(const WeftRecord& record) {
  Process* process = record.slot != 0 ? by_slot_[record.slot] : Found(record);
  // It was stuck behind an unfinished record for so long that its process has been let go.
  if (record.slot != 0 && (process == nullptr || program_->slot(record.slot).pid != record.pid)) {
    if (record.site != 0) writer_->WriteGap(kAnyProcess, record.time, record.time, 1);
  } else if (process != nullptr) {
    writer_->Write(process->image, record);
  }
}

void ProbeSource::Drain(bool waits) {
  drained_ = program_->Drain(
      waits, [this](Bytes bytes) { Deliver(*reinterpret_cast<const WeftRecord*>(bytes.data())); });
}

void ProbeSource::ReportLoss(Process& process) {
  const uint64_t before = recording::MonotonicNow();
  const uint64_t lost = abi::LoadRelaxed(program_->slot(process.slot).lost);
  if (lost != process.reported_loss)
    writer_->WriteGap(process.image.info.index, process.checked_time, recording::MonotonicNow(),
                      lost - process.reported_loss);
  process.reported_loss = lost;
  process.checked_time = before;
}

// Looks at the processes that no gate tells of.
void ProbeSource::Review() {
  FollowFiles(false);
  for (const pid_t pid : Watched()) {
    Process& process = watched_.at(pid);
    if (!process.exec) {
      // For what has not come to a hold. A failure was reported when the process started.
      (void)LinkAll(process);
      continue;
    }
    if (HasExited(process.exit)) {
      OnExit(pid, std::nullopt);
    } else if (process.exec->MayHaveHappened() && !ReadMappedFiles(pid).empty() &&
               recording::LiveThread(pid) == pid) {
      if (process.had_threads)
        Notice(fmt::format(
            "{} called exec, and the new program's first attached events may be missing", pid));
      OnExec(pid, std::exchange(process.had_threads, false));
    } else {
      process.had_threads |= HasThreads(pid);
      OnLibraries(pid, false);
    }
  }
  // Its last events were in the ring when it was seen to have gone.
  for (auto next = found_.begin(); next != found_.end();) {
    Process& process = next->second;
    if (process.has_gone) writer_->End(process.image, true, std::nullopt);
    next = std::exchange(process.has_gone, HasExited(process.exit)) ? found_.erase(next)
                                                                    : std::next(next);
  }
}

bool ProbeSource::Service(bool flush) {
  if (!writer_) return false;
  Drain(flush);
  const bool is_busy = drained_ > std::min(kBusyBytes, program_->ring_size() / 16);
  if (!flush) return is_busy;
  accepted_.clear();
  FollowNewCallees();
  Review();
  for (auto& [pid, process] : watched_) {
    writer_->Flush(process.image);
    ReportLoss(process);
  }
  for (auto& [pid, process] : found_) writer_->Flush(process.image);
  if (watches_all_) ReportLoss(everyone_);
  return is_busy;
}

void ProbeSource::Finish() {
  if (!writer_) return;
  system_calls_.Unlink();
  for (auto& [pid, process] : watched_) CloseLinks(process);
  (void)WatchAll(false);
  for (const pid_t pid : Watched()) {
    const Process& process = watched_.at(pid);
    Retire(pid, process.exec && HasExited(process.exit), std::nullopt);
  }
  writer_->Finish();
}

std::vector<pid_t> ProbeSource::Watched() const {
  std::vector<pid_t> pids;
  pids.reserve(watched_.size());
  for (const auto& [pid, process] : watched_) pids.push_back(pid);
  return pids;
}

std::vector<EventClass> ProbeSource::Classes(bool with_fields) const {
  std::vector<EventClass> classes;
  for (uint32_t number = 1; const SiteInfo* site = sites_.Find(number); ++number) {
    if (site->site->is_loop || site->rules->empty()) continue;
    classes.push_back(site->Describe(*site->site));
    if (with_fields) classes.back().fields = site->Format(*site->site, options_.deref).fields;
  }
  return classes;
}

}  // namespace weft::attach
