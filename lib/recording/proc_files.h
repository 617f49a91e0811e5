// What /proc and /sys say of processes and CPUs.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft::recording {

struct ProcessStatus {
  std::string name;
  pid_t leader = 0;
  pid_t own_pid = 0;  // In its own namespace.
  pid_t parent = 0;
  int seccomp_mode = 0;
  int seccomp_filters = 0;
  uint64_t pending_signals = 0;
  uid_t user = 0;  // The real ones, as this process sees them.
  gid_t group = 0;

  bool HasOtherFilterThan(const ProcessStatus& other) const {
    return seccomp_mode != 0 &&
           (seccomp_mode != other.seccomp_mode || seccomp_filters != other.seccomp_filters);
  }
};

Result<ProcessStatus> ReadStatus(pid_t pid);
std::vector<std::string> ReadCommandLine(pid_t pid);
std::string ReadThreadName(pid_t pid, pid_t tid);
// Whose folder shows the process: once its first thread has exited, that of another.
pid_t LiveThread(pid_t pid);
bool IsDescendant(pid_t pid);
// What the time namespace of a process, or of "self", adds to CLOCK_MONOTONIC.
uint64_t MonotonicOffset(const std::string& process);

class ExecWatch {
 public:
  explicit ExecWatch(pid_t pid);
  bool MayHaveHappened() const;

 private:
  ScopedFd maps_;
};

// Opens each memfd of Weft's that the process holds.
Result<std::vector<ScopedFd>> OpenSharedFiles(pid_t pid);
// Whether the process maps such a memfd: the one with `inode`, or any if that is 0.
bool MapsSharedFile(pid_t pid, ino_t inode = 0);

// One more than the highest number of a CPU. A virtual machine may have room for hundreds more.
uint32_t PresentCpuCount();
bool KernelOvercommits();

}  // namespace weft::recording
