#include "recording/ring_source.h"

#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <thread>

#include "abi/shared_word.h"

namespace weft::recording {
namespace {

constexpr size_t kMaxEndedSandboxes = 64;
constexpr size_t kSpareModules = 64;
// For a writer that has passed its flag when that is cleared.
constexpr std::chrono::milliseconds kGrace(5);

const ProcessStatus& OwnStatus() {
  static const ProcessStatus kStatus = ReadStatus(getpid()).value_or(ProcessStatus{});
  return kStatus;
}

// A container's filter applies to the traced processes too. A child can find out without harm.
bool FilterAllowsCheckedReads() {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    char byte = 0;
    const iovec one{&byte, 1};
    _exit(process_vm_readv(getpid(), &one, 1, &one, 1, 0) == 1 ? 0 : 1);
  }
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool MayCheckReads(const ProcessStatus& status) {
  static const bool kOwnAllows = OwnStatus().seccomp_mode == 0 || FilterAllowsCheckedReads();
  return kOwnAllows && !status.HasOtherFilterThan(OwnStatus());
}

}  // namespace

Result<> CheckSeccomp(const Options& options, const SharedFile& file, const ProcessStatus& status) {
  const uint32_t traits = abi::LoadRelaxed(file.control().traits);
  // A container's or a service manager's: the one filter that the program was started under.
  const bool is_general = (traits & abi::kBornFiltered) != 0 && OwnStatus().seccomp_mode == 0 &&
                          status.seccomp_filters == 1;
  if ((traits & abi::kSandboxed) != 0 || is_general || options.ignore_seccomp ||
      !status.HasOtherFilterThan(OwnStatus())) {
    return {};
  }
  return Fail(
      "it is under a seccomp filter that could kill it for the system calls of tracing; if the "
      "filter allows mremap, rt_sigprocmask, gettid, futex and process_vm_readv, add "
      "--ignore-seccomp");
}

Result<> RingSource::Attach(std::shared_ptr<const SharedFile> file, pid_t pid,
                            const ProcessStatus& status, Arrival arrival) {
  const Options& options = pipeline_.options;
  // One that has just started under a filter has shown that it survives the calls of set-up.
  if (arrival == Arrival::kFound) WEFT_TRY(CheckSeccomp(options, *file, status));
  uint32_t slot_options = options.is_daemon ? uint32_t{abi::kDaemon} : 0;
  if (arrival == Arrival::kLaunched) slot_options |= abi::kAwaitOwner;
  if (options.deref == probes::Deref::kNone) slot_options |= abi::kNoCheckedReads;
  if (!options.ignore_seccomp && !MayCheckReads(status)) slot_options |= abi::kUnknownFilter;
  WEFT_TRY_VALUE(process, TracedProcess::Attach(pipeline_, std::move(file), pid, status, arrival,
                                                slot_options));
  processes_.push_back(std::move(process));
  return {};
}

bool RingSource::Knows(ino_t inode) const {
  return std::ranges::find(processes_, inode, &TracedProcess::inode) != processes_.end();
}

void RingSource::End(ino_t inode, std::optional<int> wait_status) {
  const auto found = std::ranges::find(processes_, inode, &TracedProcess::inode);
  if (found == processes_.end()) return;
  (*found)->Finish(true, wait_status);
  if ((*found)->IsSandboxed()) ended_sandboxes_.push_back(std::move(*found));
  processes_.erase(found);
  for (; ended_sandboxes_.size() > kMaxEndedSandboxes; ended_sandboxes_.pop_front())
    ended_sandboxes_.front()->ReportTroubles(MonotonicNow());
  pipeline_.catalog.ForgetUnused(kSpareModules);
}

void RingSource::Detach(const std::function<bool(ino_t)>& leaves) {
  const auto leaving = std::ranges::partition(
      processes_, [&leaves](const auto& process) { return !leaves(process->inode()); });
  if (leaving.empty()) return;
  for (const auto& process : leaving) process->Disable();
  std::this_thread::sleep_for(kGrace);
  for (const auto& process : leaving) process->Finish(false, std::nullopt);
  processes_.erase(leaving.begin(), leaving.end());
}

void RingSource::Reselect() {
  pipeline_.catalog.Reselect();
  for (const auto& process : processes_) process->Reselect();
}

void RingSource::Collect() {
  for (const auto& process : processes_) process->Collect();
}

bool RingSource::Service(bool flush) {
  bool busy = false;
  const uint64_t now = flush ? MonotonicNow() : 0;
  // With many processes, most of the time goes to waiting for their pages, so wait for all at once.
  for (const auto& process : processes_) process->Prefetch();
  for (const auto& process : processes_) busy |= process->Service(flush, now);
  if (flush) pipeline_.clock.TakeSample();
  return busy;
}

void RingSource::Finish() {
  Detach([](ino_t) { return true; });
  for (const auto& process : ended_sandboxes_) process->ReportTroubles(MonotonicNow());
  ended_sandboxes_.clear();
}

BufferUsage RingSource::Usage() const {
  BufferUsage fullest;
  for (const auto& process : processes_) {
    if (const BufferUsage usage = process->Usage(); usage.used >= fullest.used) fullest = usage;
  }
  return fullest;
}

}  // namespace weft::recording
