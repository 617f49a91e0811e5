#pragma once

#include <csignal>
#include <optional>

#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft::recording {

// Turns the signals that end a recording into a descriptor, for the rest of the process's life.
// It also holds back SIGXFSZ and SIGPIPE, so that a failed write is an error like any other.
class SignalWatch {
 public:
  struct Stop {
    int number;
    pid_t sender;
  };

  static Result<SignalWatch> Start();

  int fd() const { return fd_.get(); }
  // The next request to stop, if one is waiting. SIGCHLD only makes the descriptor readable.
  std::optional<Stop> Next() const;
  // In a child, before exec.
  void Undo() const;

 private:
  ScopedFd fd_;
  sigset_t old_mask_{};
  struct sigaction old_child_action_{};
};

}  // namespace weft::recording
