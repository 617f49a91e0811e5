#include "recording/record_command.h"

#include <sys/wait.h>

#include <algorithm>
#include <deque>

#include "recording/group_witness.h"
#include "recording/launch.h"
#include "recording/offer_listener.h"
#include "recording/recorder.h"

namespace weft::recording {
namespace {

// How long a command gets to shut down after Ctrl-C, while still being recorded.
constexpr uint64_t kShutdownTime = 2'000'000'000;
// timeout(1), for one, signals its child and then the whole group.
constexpr uint64_t kSameRequestTime = 50'000'000;
constexpr uint64_t kLingerNoticeTime = 2'000'000'000;

// The command, and the orphans that this process adopts.
class Children {
 public:
  pid_t command = 0;

  // Returns whether any is left.
  bool Reap() {
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
      if (pid == command) command_status_ = status;
      recent_.emplace_front(pid, status);
      if (recent_.size() > kRemembered) recent_.pop_back();
    }
    return pid == 0;
  }

  std::optional<int> StatusOf(pid_t pid) {
    Reap();
    for (const auto& [reaped, status] : recent_) {
      if (reaped == pid) return status;
    }
    return std::nullopt;
  }

  bool WasReaped(pid_t pid) const {
    return std::ranges::any_of(recent_, [pid](const auto& child) { return child.first == pid; });
  }

  const std::optional<int>& command_status() const { return command_status_; }

 private:
  static constexpr size_t kRemembered = 256;

  std::optional<int> command_status_;
  std::deque<std::pair<pid_t, int>> recent_;
};

// Sees to it that the command gets a request to stop exactly once, and has time to act on it.
class Shutdown {
 public:
  Shutdown(const SignalWatch& signals, Children& children)
      : signals_(signals), children_(children) {}

  // Returns whether any child is left.
  bool TakeSignals() {
    while (const std::optional<SignalWatch::Stop> stop = signals_.Next()) {
      // One from the command to its own process group is no request to stop.
      const pid_t sender = stop->sender;
      if (sender != 0 && (children_.WasReaped(sender) || IsDescendant(sender))) continue;
      if (signal_ == 0) {
        signal_ = stop->number;
        first_time_ = MonotonicNow();
        insisted_ = children_.command_status().has_value();
      }
      insisted_ |= MonotonicNow() > first_time_ + kSameRequestTime;
    }
    return children_.Reap();
  }

  // Whether to stop recording now.
  bool IsDue() {
    if (signal_ == 0) return false;
    const uint64_t waited = MonotonicNow() - first_time_;
    if (waited > kSameRequestTime && !std::exchange(passed_on_, true) &&
        !children_.command_status() &&
        !(witness_.HasSeen(signal_) && getpgid(children_.command) == getpgrp())) {
      kill(children_.command, signal_);
    }
    return insisted_ || waited > kShutdownTime;
  }

  int signal() const { return signal_; }

 private:
  const SignalWatch& signals_;
  Children& children_;
  GroupWitness witness_;
  int signal_ = 0;
  uint64_t first_time_ = 0;
  bool passed_on_ = false;
  bool insisted_ = false;
};

void TakeOffer(Recorder& recorder, pid_t pid, Result<ScopedFd> offer) {
  const Result<> attached = [&]() -> Result<> {
    WEFT_TRY_VALUE(fd, std::move(offer));
    WEFT_TRY_VALUE(file, SharedFile::Open(std::move(fd)));
    return recorder.Knows(file.inode()) ? Result<>() : recorder.Attach(std::move(file), pid, true);
  }();
  if (attached) return;
  // One that was killed while it waited has had no events.
  if (const Result<ProcessStatus> status = ReadStatus(pid);
      status || status.error().system_code != ENOENT) {
    recorder.Notice(fmt::format("{} ({}) is not traced: {}", status ? status->name : "a process",
                                pid, attached.error().message));
  }
}

}  // namespace

Result<Summary> RecordCommand(const std::vector<std::string>& words, const Options& options,
                              Attacher* attacher) {
  if (attacher != nullptr) WEFT_TRY(attacher->Prepare(0));
  WEFT_TRY_VALUE(signals, SignalWatch::Start());
  Children children;
  Shutdown shutdown(signals, children);
  OfferListener listener;
  WEFT_TRY(listener.Listen());
  WEFT_TRY_VALUE(sink, options.open_sink(MonotonicNow()));
  ModuleCatalog catalog(options);
  Recorder recorder(options, catalog, std::move(sink),
                    [&](pid_t pid) { return children.StatusOf(pid); });
  listener.Announce();
  const Result<pid_t> launched = [&]() -> Result<pid_t> {
    if (attacher == nullptr) return Launch(words, signals);
    WEFT_TRY(recorder.Add(*attacher));
    return Launch(words, signals, [attacher](pid_t child) { attacher->OnLaunch(child); });
  }();
  if (!launched) {
    recorder.Finish();
    return tl::unexpected(launched.error());
  }
  children.command = *launched;

  uint64_t linger_time = UINT64_MAX;
  for (bool running = true; running && !recorder.failed() && !shutdown.IsDue();) {
    std::vector<pollfd> watched = {{signals.fd(), POLLIN, 0}};
    listener.AddDescriptors(watched);
    recorder.Step(watched);
    if (std::any_of(watched.begin() + 1, watched.end(),
                    [](const pollfd& one) { return one.revents != 0; })) {
      listener.Serve(
          [&](pid_t pid, Result<ScopedFd> offer) { TakeOffer(recorder, pid, std::move(offer)); });
    }
    if (watched[0].revents != 0) running = shutdown.TakeSignals();
    if (children.command_status() && linger_time == UINT64_MAX)
      linger_time = MonotonicNow() + kLingerNoticeTime;
    if (running && linger_time != 0 && MonotonicNow() > linger_time) {
      options.on_notice(fmt::format(
          "{} has exited, but processes that it started run on; Ctrl-C ends the recording",
          words[0]));
      linger_time = 0;
    }
  }
  listener.Close();
  Summary summary = recorder.Finish();

  // A full disk ends the recording, not the command.
  while (children.Reap() && !children.command_status() && !shutdown.IsDue()) {
    pollfd watched{signals.fd(), POLLIN, 0};
    poll(&watched, 1, 100);
    shutdown.TakeSignals();
  }
  if (const std::optional<int>& status = children.command_status()) {
    summary.status = WIFEXITED(*status) ? WEXITSTATUS(*status) : 128 + WTERMSIG(*status);
  } else {
    options.on_notice(fmt::format("{} ({}) runs on, untraced", words[0], children.command));
    summary.status = 128 + shutdown.signal();
  }
  return summary;
}

}  // namespace weft::recording
