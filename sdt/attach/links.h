// Puts the program on places in a file. The probes last exactly as long as their descriptors, so
// they go away however this process ends.
#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft::attach {

inline constexpr uint32_t kMultiLinkType = 48;  // BPF_TRACE_UPROBE_MULTI

// Offsets are into the file.
struct Probe {
  uint64_t offset = 0;
  uint64_t semaphore = 0;
  uint32_t site = 0;
};

struct Link {
  std::vector<ScopedFd> descriptors;
  std::vector<uint32_t> refused;  // Sites whose instruction the kernel will not probe.
};

// `pid` is 0 for all processes. None, with errno set, if it fails.
ScopedFd OpenMultiLink(int program, const std::string& path, std::span<const Probe> probes,
                       uint32_t slot, pid_t pid);

// An error's code is ESRCH if the process has gone.
Result<Link> OpenLink(int program, bool is_multi, const std::string& path,
                      std::span<const Probe> probes, uint32_t slot, pid_t pid);

// Closing a link waits for the kernel's grace periods, tens of milliseconds. Threads share those.
class LinkCloser {
 public:
  ~LinkCloser();

  void Close(Link link);
  // Until all are closed.
  void Wait();

 private:
  void Work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<ScopedFd> waiting_;
  std::vector<std::thread> threads_;
  size_t closing_ = 0;
  bool is_ending_ = false;
};

}  // namespace weft::attach
