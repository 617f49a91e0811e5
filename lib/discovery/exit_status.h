// How a process ended that is not this one's child.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <unordered_map>

#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft::discovery {

// The wait status of a process whose `pidfd` has become readable. Before Linux 6.15 it is gone once
// the parent has taken it.
std::optional<int> ReadExitStatus(pid_t pid, int pidfd);
bool KernelKeepsExitStatus();

// The kernel's process connector, which reports every exit. Before Linux 6.6 it is for root only,
// and it never serves a container.
class ExitReports {
 public:
  // It remembers the processes for which `is_wanted` is true.
  static Result<ExitReports> Open(std::function<bool(pid_t)> is_wanted);

  int fd() const { return socket_.get(); }
  void Read();
  // Waits a moment for it, since the report may follow the pidfd's.
  std::optional<int> Take(pid_t pid);

 private:
  ScopedFd socket_;
  std::function<bool(pid_t)> is_wanted_;
  std::unordered_map<pid_t, int> statuses_;
};

}  // namespace weft::discovery
