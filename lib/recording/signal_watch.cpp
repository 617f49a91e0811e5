#include "recording/signal_watch.h"

#include <sys/signalfd.h>

namespace weft::recording {

Result<SignalWatch> SignalWatch::Start() {
  SignalWatch watch;
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGQUIT, SIGCHLD}) sigaddset(&signals, number);
  struct sigaction action{};
  sigaction(SIGHUP, nullptr, &action);
  if (action.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // As nohup asks.
  action = {};
  sigaction(SIGCHLD, &action,
            &watch.old_child_action_);  // If it is ignored, exit statuses are lost.

  watch.fd_ = ScopedFd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!watch.fd_) return FailErrno("cannot watch for signals");
  sigaddset(&signals, SIGXFSZ);
  sigaddset(&signals, SIGPIPE);
  sigprocmask(SIG_BLOCK, &signals, &watch.old_mask_);
  return watch;
}

std::optional<SignalWatch::Stop> SignalWatch::Next() const {
  for (signalfd_siginfo info{}; read(fd(), &info, sizeof info) == sizeof info;) {
    if (info.ssi_signo != SIGCHLD)
      return Stop{static_cast<int>(info.ssi_signo), static_cast<pid_t>(info.ssi_pid)};
  }
  return std::nullopt;
}

void SignalWatch::Undo() const {
  sigaction(SIGCHLD, &old_child_action_, nullptr);
  sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
}

}  // namespace weft::recording
