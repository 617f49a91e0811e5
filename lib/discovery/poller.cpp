#include "discovery/poller.h"

#include <sys/epoll.h>

namespace weft::discovery {

Poller::Watch& Poller::Watch::operator=(Watch&& other) noexcept {
  std::swap(poller_, other.poller_);
  std::swap(fd_, other.fd_);
  std::swap(key_, other.key_);
  return *this;
}

Poller::Watch::~Watch() {
  if (poller_ == nullptr) return;
  epoll_ctl(poller_->fd(), EPOLL_CTL_DEL, fd_, nullptr);
  poller_->callbacks_.erase(key_);
}

void Poller::Watch::SetEvents(uint32_t events) const {
  epoll_event event{events, {.u64 = key_}};
  if (poller_ != nullptr) epoll_ctl(poller_->fd(), EPOLL_CTL_MOD, fd_, &event);
}

Poller::Poller() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {}

Poller::Watch Poller::Add(int fd, std::function<void()> on_ready) {
  Watch watch;
  epoll_event event{EPOLLIN, {.u64 = next_key_}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) return watch;
  watch.poller_ = this;
  watch.fd_ = fd;
  watch.key_ = next_key_++;
  callbacks_.emplace(watch.key_, std::move(on_ready));
  return watch;
}

void Poller::Dispatch() {
  epoll_event ready[64];
  const int count = epoll_wait(epoll_.get(), ready, std::size(ready), 0);
  for (int i = 0; i < count; ++i) {
    const uint64_t key =
        ready[i].data.u64;  // The struct is packed, so no reference may bind to it.
    const auto found = callbacks_.find(key);
    if (found != callbacks_.end()) std::function(found->second)();  // A copy outlives its watch.
  }
}

}  // namespace weft::discovery
