// The sockets at which a launched command's processes offer themselves as they start.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft::recording {

// The memfd that comes on a connection, or nothing if it has not come yet.
std::optional<Result<ScopedFd>> ReceiveOffer(int socket);

class OfferListener {
 public:
  OfferListener() = default;
  OfferListener(const OfferListener&) = delete;
  OfferListener& operator=(const OfferListener&) = delete;
  ~OfferListener() { Close(); }

  Result<> Listen();
  // Processes that are waiting, or that start later, then run on untraced.
  void Close();

  // Makes the sockets known to the processes that this one starts from now on.
  void Announce() const;
  void AddDescriptors(std::vector<pollfd>& descriptors) const;
  // Calls `take` with each descendant that has made its offer, and then lets it run.
  void Serve(const std::function<void(pid_t, Result<ScopedFd>)>& take);

 private:
  struct Connection {
    ScopedFd socket;
    pid_t pid;
  };

  bool ListenAt(const std::string& name, bool is_abstract);

  uint64_t number_ = 0;
  std::string name_;
  bool has_file_ = false;
  std::vector<ScopedFd> listeners_;
  std::vector<Connection> connections_;
  ScopedFd reserve_;  // Given up to turn a process away when descriptors have run out.
};

}  // namespace weft::recording
