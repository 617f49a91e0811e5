// A daemon's Unix socket in its folder.
#pragma once

#include <sys/socket.h>

#include <memory>

#include "discovery/poller.h"

namespace weft::discovery {

class Listener {
 public:
  using OnConnection = std::function<void(ScopedFd, const ucred&)>;

  // Replaces what a dead daemon has left. `name` starts with a slash. Connections do not block.
  static Result<std::unique_ptr<Listener>> Open(Poller& poller, const std::string& folder,
                                                const char* name, int type, mode_t mode,
                                                OnConnection on_connection);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  // Sets its time to now. Returns false if its file has been removed or replaced.
  bool Touch() const;

 private:
  Listener() = default;
  bool IsInPlace() const;
  void Accept();

  std::string path_;
  ino_t inode_ = 0;
  OnConnection on_connection_;
  ScopedFd socket_;
  ScopedFd reserve_;  // Given up to turn a peer away when descriptors have run out.
  Poller::Watch watch_;
};

}  // namespace weft::discovery
