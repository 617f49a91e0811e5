#include "recording/recorder.h"

#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include <fmt/format.h>

#include "abi/shared_word.h"

namespace weft::recording {
namespace {

// Writers never wake the recorder, which would cost them a system call. It looks often while they
// are busy, and then less and less.
constexpr uint64_t kShortestPause = 20'000;
constexpr uint64_t kLongestPause = 4'000'000;
constexpr uint64_t kFlushPeriod = 50'000'000;
constexpr size_t kMaxEndedSandboxes = 64;
// For a writer that has passed its flag when that is cleared.
constexpr std::chrono::milliseconds kGrace(5);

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

std::string Quoted(const std::vector<std::string>& patterns) {
  return fmt::format("'{}'", fmt::join(patterns, "', '"));
}

}  // namespace

Recorder::Recorder(const Options& options, ModuleCatalog& catalog, std::unique_ptr<TraceSink> sink,
                   ExitStatus exit_status)
    : sink_(std::move(sink)),
      declarations_(*sink_),
      pipeline_(options, catalog, declarations_),
      exit_status_(std::move(exit_status)),
      own_status_(ReadStatus(getpid()).value_or(ProcessStatus{})),
      own_filter_allows_reads_(own_status_.seccomp_mode == 0 || FilterAllowsCheckedReads()) {}

bool Recorder::Knows(ino_t inode) const {
  return std::ranges::any_of(processes_,
                             [inode](const auto& process) { return process->inode() == inode; });
}

Result<> CheckSeccomp(const Options& options, const SharedFile& file, const ProcessStatus& status) {
  const ProcessStatus own = ReadStatus(getpid()).value_or(ProcessStatus{});
  const bool prepared = (abi::LoadRelaxed(file.control().traits) & abi::kSandboxed) != 0;
  if (prepared || options.ignore_seccomp || !status.HasOtherFilterThan(own)) return {};
  return Fail(
      "it is under a seccomp filter that could kill it for the system calls of tracing; if the "
      "filter allows "
      "mremap, rt_sigprocmask, gettid, futex and process_vm_readv, add --ignore-seccomp");
}

Result<> Recorder::Attach(SharedFile file, pid_t pid, bool launched) {
  WEFT_TRY_VALUE(status, ReadStatus(pid));
  std::erase_if(processes_, [&](const auto& process) {
    if (process->pid() != pid || MapsSharedFile(pid, process->inode())) return false;
    process->Finish(true, std::nullopt);
    return true;
  });
  const Options& options = pipeline_.options;
  // One that has just started under a filter has shown that it survives the calls of set-up.
  if (!launched) WEFT_TRY(CheckSeccomp(options, file, status));
  uint32_t slot_options = launched ? uint32_t{abi::kAwaitOwner} : 0;
  if (options.deref == probes::Deref::kNone) slot_options |= abi::kNoCheckedReads;
  if (!options.ignore_seccomp &&
      (status.HasOtherFilterThan(own_status_) || !own_filter_allows_reads_)) {
    slot_options |= abi::kUnknownFilter;
  }
  WEFT_TRY_VALUE(process, TracedProcess::Attach(pipeline_, std::move(file), pid, status,
                                                next_index_, slot_options));
  ++next_index_;
  processes_.push_back(std::move(process));
  pause_ = 0;
  return {};
}

void Recorder::Wait(std::span<pollfd> others, std::vector<pid_t>& exited) {
  std::vector<pollfd> watched(others.begin(), others.end());
  for (const auto& process : processes_) watched.push_back({process->exit_fd(), POLLIN, 0});
  const timespec timeout{0, static_cast<long>(processes_.empty() ? kFlushPeriod : pause_)};
  ppoll(watched.data(), watched.size(), &timeout, nullptr);
  std::copy_n(watched.begin(), others.size(), others.begin());
  for (size_t i = 0; i < processes_.size(); ++i) {
    const pollfd& exit = watched[others.size() + i];
    const pid_t pid = processes_[i]->pid();
    if (exit.fd >= 0 ? exit.revents != 0 : kill(pid, 0) != 0 && errno == ESRCH)
      exited.push_back(pid);
  }
}

bool Recorder::Step(std::span<pollfd> others) {
  std::vector<pid_t> exited;
  Wait(others, exited);
  const uint64_t now = MonotonicNow();
  const bool flush = now >= next_flush_;
  bool busy = false;
  for (std::unique_ptr<TracedProcess>& process : processes_) {
    if (std::ranges::find(exited, process->pid()) == exited.end()) {
      busy |= process->Service(flush);
      continue;
    }
    process->Finish(true, exit_status_(process->pid()));
    if (process->IsSandboxed()) ended_sandboxes_.push_back(std::move(process));
    process = nullptr;
  }
  std::erase(processes_, nullptr);
  for (; ended_sandboxes_.size() > kMaxEndedSandboxes; ended_sandboxes_.pop_front())
    ended_sandboxes_.front()->ReportTroubles(now);
  pause_ = busy ? 0 : std::clamp(pause_ + pause_ / 4, kShortestPause, kLongestPause);
  if (!flush) return false;

  next_flush_ = now + kFlushPeriod;
  pipeline_.clock.TakeSample();
  // An overwriting ring's events come at the end, however old they are.
  const bool all_taken = pipeline_.options.policy != abi::FullPolicy::kOverwrite;
  if (Result<> advanced = sink_->Advance(all_taken ? now : 0); !advanced) error_ = advanced.error();
  pipeline_.options.on_progress(sink_->Totals());
  return true;
}

std::string WhyNothingIsSelected(const ModuleCatalog& catalog) {
  if (catalog.has_selected_probes()) return "";
  const std::vector<std::string> unmatched = catalog.UnmatchedPatterns();
  if (unmatched.empty()) return "-x leaves out every probe";
  return fmt::format("no probe matches {}; `tracectl list PROGRAM` shows their names",
                     Quoted(unmatched));
}

std::string Recorder::WhyEmpty() const {
  if (!pipeline_.catalog.has_modules()) {
    return pipeline_.notices.empty()
               ? "no program with Weft's probes ran; build it with weft-cc or weft-c++, and leave "
                 "WEFT_DISABLE unset"
               : "";
  }
  const std::string why = WhyNothingIsSelected(pipeline_.catalog);
  return why.empty() ? "none of the selected probes was reached" : why;
}

Summary Recorder::Finish() {
  std::vector<pid_t> exited;
  pause_ = 0;
  if (!processes_.empty()) Wait({}, exited);
  for (const auto& process : processes_) process->Disable();
  if (exited.size() < processes_.size()) std::this_thread::sleep_for(kGrace);
  for (const auto& process : processes_) {
    const bool ended = std::ranges::find(exited, process->pid()) != exited.end();
    process->Finish(ended, ended ? exit_status_(process->pid()) : std::nullopt);
  }
  processes_.clear();
  for (const auto& process : ended_sandboxes_) process->ReportTroubles(MonotonicNow());
  ended_sandboxes_.clear();

  const std::vector<std::string> unmatched = pipeline_.catalog.UnmatchedPatterns();
  if (pipeline_.catalog.has_selected_probes() && !unmatched.empty())
    Notice("no probe matches " + Quoted(unmatched));
  if (Result<> closed = sink_->Close(MonotonicNow()); !closed && !error_) error_ = closed.error();
  Summary summary{.totals = sink_->Totals(), .error = error_};
  if (summary.totals.events + summary.totals.lost == 0 && !error_) {
    summary.why_empty = pipeline_.met_events ? "no call was slow enough" : WhyEmpty();
  }
  return summary;
}

}  // namespace weft::recording
