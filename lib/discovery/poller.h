// Waits for many descriptors at a cost that does not grow with their number.
#pragma once

#include <functional>
#include <unordered_map>

#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft::discovery {

class Poller {
 public:
  // Watches a descriptor until it is destroyed, which must be before the descriptor is closed.
  class Watch {
   public:
    Watch() = default;
    Watch(Watch&& other) noexcept { *this = std::move(other); }
    Watch& operator=(Watch&& other) noexcept;
    ~Watch();

    void SetEvents(uint32_t events) const;

   private:
    friend class Poller;
    Poller* poller_ = nullptr;
    int fd_ = -1;
    uint64_t key_ = 0;
  };

  Poller();

  // Calls `on_ready` from Dispatch while `fd` is readable. That may destroy any watch.
  Watch Add(int fd, std::function<void()> on_ready);
  // Readable when Dispatch has something to do.
  int fd() const { return epoll_.get(); }
  void Dispatch();

 private:
  ScopedFd epoll_;
  std::unordered_map<uint64_t, std::function<void()>> callbacks_;
  uint64_t next_key_ = 1;
};

}  // namespace weft::discovery
