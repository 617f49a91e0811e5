// Where a user's daemon and saved state are.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string>

#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft::control {

// WEFT_HOME as an absolute path, or empty.
std::string Home();

// The folder of the daemon's sockets, lock and log; see abi/daemon_paths.h.
std::string DaemonFolder();
// Creates it, and refuses one that another user could have prepared.
Result<> PrepareDaemonFolder(const std::string& folder);

std::string SavedSessionsFolder();
// For large files that need not last.
std::string CacheFolder();
// Where sessions write unless told otherwise.
std::string TracesFolder();
// For a folder's name: "20261225-105435", in local time.
std::string TimeStamp();

// The address of a socket in a folder, however long that folder's path is.
class SocketAddress {
 public:
  // `name` starts with a slash.
  SocketAddress(const std::string& folder, const char* name);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  static constexpr unsigned size() { return sizeof(sockaddr_un); }

 private:
  ScopedFd folder_;
  sockaddr_un address_{};
};

}  // namespace weft::control
