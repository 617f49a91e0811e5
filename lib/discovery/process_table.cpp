#include "discovery/process_table.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "abi/daemon_paths.h"
#include "abi/shared_word.h"
#include "base/file.h"
#include "recording/offer_listener.h"

namespace weft::discovery {
namespace {

using recording::Arrival;
using recording::MonotonicNow;

constexpr uint64_t kScanPeriod = 700'000'000;
constexpr uint64_t kOfferPatience = 10'000'000'000;
constexpr size_t kMaxOpenOffers = 512;
// Each of a process's dlmopen namespaces may have a runtime, and glibc has 16.
constexpr size_t kMaxFilesOfProcess = 16;
constexpr char kCameLate[] =
    "its first events were missed, since the daemon did not meet it as it started";

bool IsReady(int fd, short events) {
  pollfd watched{fd, events, 0};
  return poll(&watched, 1, 0) == 1;
}

// Where it is not dumpable, its mappings cannot be read, and say nothing.
bool HasLeft(pid_t pid, ino_t inode) {
  return OpenFile(fmt::format("/proc/{}/maps", recording::LiveThread(pid)), O_RDONLY) &&
         !recording::MapsSharedFile(pid, inode);
}

}  // namespace

Result<> ProcessTable::Listen() {
  listener_ = nullptr;
  WEFT_TRY_VALUE(listener, Listener::Open(poller_, folder_, abi::kOfferSocketName, SOCK_SEQPACKET,
                                          geteuid() == 0 ? 0666 : 0600,
                                          std::bind_front(&ProcessTable::Accept, this)));
  listener_ = std::move(listener);
  return {};
}

Result<> ProcessTable::Observe(ProcessObserver& observer) {
  if (listener_ == nullptr) WEFT_TRY(Listen());
  observers_.push_back(&observer);
  ForEach([&observer](const Process& process) { observer.OnArrival(process); });
  Scan(true, &observer);
  return {};
}

void ProcessTable::Forget(ProcessObserver& observer) {
  std::erase(observers_, &observer);
  for (auto& [inode, entry] : entries_) {
    if (std::erase(entry.missed_by, &observer) != 0)
      observer.OnTrouble(entry.pid, entry.status, kCameLate);
  }
  if (!observers_.empty()) return;
  listener_ = nullptr;
  offers_.clear();
  exit_reports_watch_ = {};
  exit_reports_.reset();
}

void ProcessTable::ForEach(const std::function<void(const Process&)>& visit) const {
  for (const auto& [inode, entry] : entries_) visit(entry);
}

Result<> ProcessTable::FollowExits() {
  if (exit_reports_ || KernelKeepsExitStatus()) return {};
  WEFT_TRY_VALUE(reports, ExitReports::Open([this](pid_t pid) { return inodes_.contains(pid); }));
  exit_reports_ = std::move(reports);
  exit_reports_watch_ = poller_.Add(exit_reports_->fd(), [this] { exit_reports_->Read(); });
  return {};
}

void ProcessTable::Tick(uint64_t now) {
  if (observers_.empty()) {
    entries_.clear();
    inodes_.clear();
  }
  if (observers_.empty() || now < next_scan_) return;
  next_scan_ = now + kScanPeriod;
  if (listener_ == nullptr || !listener_->Touch()) (void)Listen();  // Scans go on without it.
  while (!offers_.empty() && offers_.front().time + kOfferPatience < now) offers_.pop_front();
  Scan(false);
}

void ProcessTable::Accept(ScopedFd socket, const ucred& peer) {
  if (geteuid() != 0 && peer.uid != geteuid()) return;
  if (offers_.size() >= kMaxOpenOffers) offers_.pop_front();
  const auto offer = offers_.insert(offers_.end(), {std::move(socket), peer.pid, MonotonicNow()});
  offer->watch = poller_.Add(offer->socket.get(), [this, offer] { Serve(offer); });
  Serve(offer);
}

void ProcessTable::Serve(std::list<Offer>::iterator offer) {
  const pid_t pid = offer->pid;
  std::optional<Result<ScopedFd>> file = recording::ReceiveOffer(offer->socket.get());
  if (!file) return;
  const auto has_gone_on = [&offer] { return IsReady(offer->socket.get(), POLLRDHUP); };
  if (pid == 0) {
    Report(pid, "it is outside the daemon's pid namespace, and is not traced");
  } else if (!*file) {
    // Whoever hangs up without a word is no program of ours, or was killed before its first event.
    if (!has_gone_on()) Report(pid, "it is not traced: " + file->error().message);
  } else if (const Result<Entry*> added = Add(pid, std::move(**file), Arrival::kOffered); !added) {
    Report(pid, added.error().system_code == ENOENT
                    ? "it ended before the daemon could see to it, and its events were missed"
                    : "it is not traced: " + added.error().message);
  } else if (*added != nullptr) {
    (*added)->missed_by = has_gone_on() ? observers_ : std::vector<ProcessObserver*>();
  }
  offers_.erase(offer);
}

void ProcessTable::ReportLateness(Entry& entry) {
  for (ProcessObserver* observer : std::exchange(entry.missed_by, {}))
    observer->OnTrouble(entry.pid, entry.status, kCameLate);
}

void ProcessTable::Scan(bool all, const ProcessObserver* newcomer) {
  std::vector<std::pair<ino_t, bool>> ended;
  for (auto& [inode, entry] : entries_) {
    ReportLateness(entry);
    if (!entry.exec.MayHaveHappened()) continue;
    const bool has_exited =
        entry.exit ? IsReady(entry.exit.get(), POLLIN) : kill(entry.pid, 0) != 0 && errno == ESRCH;
    // One that is on its way out has no mappings either.
    const bool is_leaving =
        access(fmt::format("/proc/{}/exe", recording::LiveThread(entry.pid)).c_str(), F_OK) != 0;
    if (has_exited || (!is_leaving && HasLeft(entry.pid, inode))) {
      ended.emplace_back(inode, has_exited);
    } else {
      entry.exec = recording::ExecWatch(entry.pid);
    }
  }
  for (const auto& [inode, has_exited] : ended) End(inode, has_exited);
  scanner_.Scan(
      all, [this](pid_t pid) { return inodes_.contains(pid); },
      [this, newcomer](pid_t pid) { Look(pid, newcomer); });
}

void ProcessTable::Look(pid_t pid, const ProcessObserver* newcomer) {
  Result<std::vector<ScopedFd>> files = recording::OpenSharedFiles(pid);
  if (!files) return;
  const bool is_closed =
      files->empty() && newcomer != nullptr && geteuid() != 0 && recording::MapsSharedFile(pid);
  if ((files->empty() && !is_closed) || HasOtherHome(pid)) return;
  if (is_closed) {
    Report(pid,
           "it has closed Weft's descriptor, so only root can trace it, unless it calls "
           "weft_reopen()");
  }
  for (ScopedFd& file : *files) {
    const Result<Entry*> added = Add(pid, std::move(file), Arrival::kFound);
    if (added && *added != nullptr)
      std::ranges::remove_copy(observers_, std::back_inserter((*added)->missed_by), newcomer);
    // One that is just starting is not ready yet, and comes up again.
    if (!added && added.error().system_code != ENOENT && added.error().system_code != EAGAIN)
      Report(pid, "it is not traced: " + added.error().message);
  }
}

// Null if the file is not that process's own.
Result<ProcessTable::Entry*> ProcessTable::Add(pid_t pid, ScopedFd fd, Arrival arrival) {
  // The descriptor first: if the status can be read after that, both are of one process.
  ScopedFd exit(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  WEFT_TRY_VALUE(file, recording::SharedFile::Open(std::move(fd)));
  const ino_t inode = file.inode();
  if (const auto known = entries_.find(inode); known != entries_.end())
    return known->second.pid == pid ? &known->second : nullptr;
  WEFT_TRY_VALUE(status, recording::ReadStatus(pid));
  // A child from a raw clone() holds its parent's until its first probe.
  if (abi::LoadRelaxed(file.control().pid) != status.own_pid) return nullptr;
  if (const auto earlier = inodes_.find(pid);
      earlier != inodes_.end() && !recording::MapsSharedFile(pid, earlier->second)) {
    const ScopedFd& earlier_exit = entries_.at(earlier->second).exit;
    End(earlier->second, earlier_exit && IsReady(earlier_exit.get(), POLLIN));
  }
  if (inodes_.count(pid) >= kMaxFilesOfProcess)
    return Fail("it has more than {} copies of the runtime", kMaxFilesOfProcess);

  Entry& entry =
      entries_
          .emplace(inode, Entry{{pid, std::make_shared<recording::SharedFile>(std::move(file)),
                                 status, arrival},
                                recording::ExecWatch(pid),
                                {},
                                std::move(exit)})
          .first->second;
  std::error_code unknown;
  entry.program =
      std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), unknown).filename();
  entry.watch = poller_.Add(entry.exit.get(), [this, inode] { End(inode, true); });
  inodes_.emplace(pid, inode);
  for (ProcessObserver* observer : observers_) observer->OnArrival(entry);
  entry.arrival = Arrival::kFound;
  return &entry;
}

void ProcessTable::End(ino_t inode, bool has_exited) {
  Entry& entry = entries_.at(inode);
  ReportLateness(entry);
  std::optional<int> status;
  if (has_exited) status = ReadExitStatus(entry.pid, entry.exit.get());
  if (has_exited && exit_reports_) {
    const std::optional<int> reported = exit_reports_->Take(entry.pid);
    if (!status) status = reported;
  }
  for (ProcessObserver* observer : observers_) observer->OnEnd(entry, status);
  auto place = inodes_.equal_range(entry.pid).first;
  while (place->second != inode) ++place;
  inodes_.erase(place);
  entries_.erase(inode);
}

void ProcessTable::Report(pid_t pid, const std::string& what) {
  const auto known = inodes_.find(pid);
  const recording::ProcessStatus status =
      known != inodes_.end()
          ? entries_.at(known->second).status
          : recording::ReadStatus(pid).value_or(recording::ProcessStatus{"a process", pid, pid});
  for (ProcessObserver* observer : observers_) observer->OnTrouble(pid, status, what);
}

}  // namespace weft::discovery
