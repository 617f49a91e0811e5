#include "recording/record_process.h"

#include "abi/shared_word.h"
#include "base/file.h"
#include "recording/recorder.h"
#include "recording/signal_watch.h"

namespace weft::recording {
namespace {

Result<std::vector<SharedFile>> FindSharedFiles(pid_t pid) {
  Result<std::vector<ScopedFd>> descriptors = OpenSharedFiles(pid);
  if (!descriptors) {
    return Fail(
        "{}; it is another user's, or has made itself not dumpable, so only root can record it",
        descriptors.error().message);
  }
  if (descriptors->empty() && MapsSharedFile(pid)) {
    return Fail(
        "it has closed Weft's descriptor; record it as root, or have it call weft_reopen() after "
        "closing");
  }
  if (descriptors->empty()) {
    return Fail(
        "it has no Weft probes; build it with weft-cc or weft-c++, and leave WEFT_DISABLE unset, "
        "or attach to its functions with --probe");
  }
  WEFT_TRY_VALUE(status, ReadStatus(pid));
  std::vector<SharedFile> files;
  for (ScopedFd& descriptor : *descriptors) {
    WEFT_TRY_VALUE(file, SharedFile::Open(std::move(descriptor)));
    // A child from a raw clone() holds its parent's until its first probe.
    if (abi::LoadRelaxed(file.control().pid) == status.own_pid) files.push_back(std::move(file));
  }
  if (files.empty())
    return Fail("it was forked in a sandbox or by a raw clone(), and has no buffers of its own");
  return files;
}

// Even if its parent has not yet waited for it.
bool HasExited(pid_t pid) {
  return ReadFile(fmt::format("/proc/{}/maps", LiveThread(pid))).value_or("").empty() &&
         ReadCommandLine(LiveThread(pid)).empty();
}

// Finds what would make the recording useless, while an older trace is still in its place.
Result<> CheckRecordable(pid_t pid, const std::vector<SharedFile>& files, const Options& options,
                         ModuleCatalog& catalog) {
  WEFT_TRY_VALUE(status, ReadStatus(pid));
  Result<> last_failure;
  for (const SharedFile& file : files) {
    WEFT_TRY(CheckSeccomp(options, file, status));
    WEFT_TRY(SlotClaim::CheckFree(file));
    const abi::Control& control = file.control();
    for (uint32_t i = 0; i < std::min(abi::LoadAcquire(control.module_count), abi::kMaxModules);
         ++i) {
      const abi::ModuleEntry entry = control.modules[i];
      if (entry.state != abi::ModuleState::kLoaded) continue;
      if (const Result<Module*> found = catalog.Find(pid, entry); !found)
        last_failure = tl::unexpected(found.error());
    }
  }
  if (!catalog.has_modules()) return last_failure;
  if (const std::string why = WhyNothingIsSelected(catalog); !why.empty()) return Fail("{}", why);
  return {};
}

}  // namespace

Result<Summary> RecordProcess(pid_t pid, std::optional<uint64_t> duration, const Options& options,
                              Attacher* attacher) {
  const Result<ProcessStatus> status = pid != 0 ? ReadStatus(pid) : ProcessStatus{};
  if (!status) return Fail("there is no process {}", pid);
  if (status->leader != pid)
    return Fail("{} is a thread; record its process, {}", pid, status->leader);
  const auto refuse = [&](const Error& error) {
    if (pid == 0) return tl::unexpected(error);
    return Fail("cannot record {} ({}): {}", status->name, pid, error.message);
  };
  if (attacher != nullptr) {
    const Result<> prepared = attacher->Prepare(pid);
    if (pid != 0 && HasExited(pid)) return refuse({"it exited before the probes were in place"});
    if (!prepared) return refuse(prepared.error());
  }
  WEFT_TRY_VALUE(signals, SignalWatch::Start());
  ModuleCatalog catalog(options);
  Result<std::vector<SharedFile>> files =
      pid != 0 ? FindSharedFiles(pid) : std::vector<SharedFile>();
  const Result<> checked =
      files ? CheckRecordable(pid, *files, options, catalog) : tl::unexpected(files.error());
  // With attached probes, it need have none of its own.
  if (!checked && attacher == nullptr) return refuse(checked.error());
  if (!checked) files = std::vector<SharedFile>();

  WEFT_TRY_VALUE(sink, options.open_sink(MonotonicNow()));
  Recorder recorder(options, catalog, std::move(sink), [](pid_t) { return std::nullopt; });
  Result<> attached = attacher != nullptr ? recorder.Add(*attacher) : Result<>();
  for (SharedFile& file : *files) {
    if (attached) attached = recorder.Attach(std::move(file), pid, false);
  }
  if (!attached) {
    recorder.Finish();
    return refuse(attached.error());
  }
  if (!checked && catalog.has_selected_probes())
    recorder.Notice("its compiled-in probes are not recorded: " + checked.error().message);

  const uint64_t end = duration ? MonotonicNow() + *duration : UINT64_MAX;
  ExecWatch exec(pid);
  const auto is_active = [&] {
    return recorder.process_count() > 0 || (attacher != nullptr && attacher->IsActive());
  };
  while (is_active() && !recorder.failed() && MonotonicNow() < end) {
    pollfd watched{signals.fd(), POLLIN, 0};
    const bool flushed = recorder.Step({&watched, 1});
    if (watched.revents != 0 && signals.Next()) break;
    if (!flushed || pid == 0 || !exec.MayHaveHappened()) continue;
    // The new program knows of no recorder, and may not have its file yet.
    files = FindSharedFiles(pid);
    if (!files) continue;
    exec = ExecWatch(pid);
    if (recorder.Knows(files->front().inode())) continue;
    attached = recorder.Attach(std::move(files->front()), pid, false);
    recorder.Notice(fmt::format(
        "{} called exec, and {}", pid,
        attached ? "the new program's first events were missed" : attached.error().message));
  }
  return recorder.Finish();
}

}  // namespace weft::recording
