// A client's connection to the user's daemon, in lines.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft::control {

class Connection {
 public:
  // The error's code is ENOENT if no daemon runs.
  static Result<Connection> Open();

  Result<> Send(std::string line);
  // Nothing if no whole line comes in time. A negative time means no limit. The error's code is
  // EPIPE once the daemon has gone, and EINTR after a signal handler.
  Result<std::optional<std::string>> Receive(int timeout_ms);

  int fd() const { return socket_.get(); }

 private:
  ScopedFd socket_;
  std::string received_;
  size_t taken_ = 0;
  size_t searched_ = 0;
};

}  // namespace weft::control
