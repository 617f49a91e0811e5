// The daemon's side of the control socket. A client that is slow, silent or mad costs it a bounded
// amount of memory, and no time.
#pragma once

#include <list>

#include "discovery/listener.h"
#include "service/service.h"

namespace weft::service {

class ControlServer final : public Audience {
 public:
  using Handle = std::function<Answer(const control::Request&)>;

  // `folder` outlasts it, and may change.
  ControlServer(discovery::Poller& poller, const std::string& folder)
      : poller_(poller), folder_(folder) {}

  Result<> Listen(Handle handle);
  void StopListening() { listener_ = nullptr; }
  // Sends what has become ready, and drops clients that have been silent for too long.
  void Tick(uint64_t now);
  bool HasWaitingClients() const;
  // False once its socket's file is gone, so that no client can come.
  bool IsReachable() const { return listener_ != nullptr && listener_->Touch(); }

  bool HasWatchers() const override { return watcher_count_ != 0; }
  void Send(const std::string& line) override;

 private:
  struct Client {
    ScopedFd socket;
    uint64_t active_time = 0;
    discovery::Poller::Watch watch;
    std::string received;
    std::string unsent;
    std::optional<Answer> answer;
    bool is_watcher = false;
    bool is_done = false;  // It is dropped once all is sent.
    uint64_t dropped = 0;  // Notifications, for want of room.
  };

  void Accept(ScopedFd socket, const ucred& peer);
  void Receive(Client& client);
  void Serve(Client& client);
  // Returns false once the client is to be dropped.
  bool Advance(Client& client, uint64_t now);

  discovery::Poller& poller_;
  const std::string& folder_;
  Handle handle_;
  std::unique_ptr<discovery::Listener> listener_;
  std::list<Client> clients_;
  size_t watcher_count_ = 0;
};

}  // namespace weft::service
