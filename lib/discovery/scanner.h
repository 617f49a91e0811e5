// Picks the processes in /proc that are worth a look for Weft's memfd, at little cost for each.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <unordered_map>

namespace weft::discovery {

class Scanner {
 public:
  // Calls `look` with each process that is not `is_known`, and is new, or has the memfd under its
  // usual number. With `all`, with every one.
  void Scan(bool all, const std::function<bool(pid_t)>& is_known,
            const std::function<void(pid_t)>& look);

 private:
  struct Seen {
    ino_t inode = 0;   // Of its folder, which tells it from an earlier process with its number.
    uint32_t age = 0;  // In scans.
    bool is_kernels = false;
  };

  std::unordered_map<pid_t, Seen> seen_;
};

// Whether the process has a WEFT_HOME, and this one has another.
bool HasOtherHome(pid_t pid);

}  // namespace weft::discovery
