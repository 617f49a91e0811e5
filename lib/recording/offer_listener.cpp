#include "recording/offer_listener.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <optional>
#include <random>

#include "abi/control.h"
#include "base/bytes.h"
#include "recording/proc_files.h"

namespace weft::recording {

std::optional<Result<ScopedFd>> ReceiveOffer(int socket) {
  abi::Offer offer{};
  iovec body{&offer, sizeof offer};
  alignas(cmsghdr) char rights[CMSG_LEN(sizeof(int))];
  msghdr message{nullptr, 0, &body, 1, rights, sizeof rights, 0};
  const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  ScopedFd file;
  if (const cmsghdr* header = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
      header != nullptr && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == sizeof rights) {
    file = ScopedFd(LoadUnchecked<int>(CMSG_DATA(header)));
  }
  if (size != sizeof offer || offer.magic != abi::kControlMagic)
    return Fail("it did not complete its offer");
  if ((message.msg_flags & MSG_CTRUNC) != 0 && !file)
    return Fail("the recorder has no descriptor left (ulimit -n)");
  if (!file) {
    return Fail(
        "it could not make its shared memory, which takes two descriptors (ulimit -n), a file size "
        "of 256 KiB (ulimit -f) and memfd_create");
  }
  return file;
}

bool OfferListener::ListenAt(const std::string& name, bool is_abstract) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path + (is_abstract ? 1 : 0), sizeof address.sun_path - 2);
  ScopedFd listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!listener ||
      bind(listener.get(), reinterpret_cast<sockaddr*>(&address),
           offsetof(sockaddr_un, sun_path) + name.size() + 1) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return false;
  }
  listeners_.push_back(std::move(listener));
  return true;
}

Result<> OfferListener::Listen() {
  std::random_device random;
  number_ = (uint64_t{random()} << 32 | random()) >> (64 - 4 * abi::kRecorderNumberDigits);
  name_ = fmt::format("{}{:0{}x}", abi::kRecorderSocketPrefix, number_, abi::kRecorderNumberDigits);
  if (!ListenAt(name_, true)) return FailErrno("cannot listen for the command's processes");
  // For those in other network namespaces. Any user may connect; only descendants are served.
  const mode_t old_mask = umask(0);
  has_file_ = ListenAt(name_, false);
  umask(old_mask);
  reserve_ = ScopedFd(fcntl(listeners_.front().get(), F_DUPFD_CLOEXEC, 3));
  return {};
}

void OfferListener::Announce() const {
  const char* outer = std::getenv(abi::kRecorderVariable);
  setenv(abi::kRecorderVariable, (outer != nullptr ? name_ + ":" + outer : name_).c_str(), 1);
  const rlimit limit{abi::kRecorderLimitTag | number_, RLIM_INFINITY};
  if (rlimit old{}; getrlimit(RLIMIT_LOCKS, &old) == 0 && old.rlim_max == RLIM_INFINITY)
    setrlimit(RLIMIT_LOCKS, &limit);
}

void OfferListener::Close() {
  if (std::exchange(has_file_, false)) unlink(name_.c_str());
  reserve_.Close();
  listeners_.clear();
  connections_.clear();
}

void OfferListener::AddDescriptors(std::vector<pollfd>& descriptors) const {
  for (const ScopedFd& listener : listeners_) descriptors.push_back({listener.get(), POLLIN, 0});
  for (const Connection& connection : connections_)
    descriptors.push_back({connection.socket.get(), POLLIN, 0});
}

void OfferListener::Serve(const std::function<void(pid_t, Result<ScopedFd>)>& take) {
  for (const ScopedFd& listener : listeners_) {
    reserve_.Close();
    ScopedFd socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    reserve_ = ScopedFd(fcntl(listener.get(), F_DUPFD_CLOEXEC, 3));
    ucred peer{};
    socklen_t size = sizeof peer;
    if (!socket || getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) continue;
    if (!reserve_) {
      take(peer.pid, Fail("the recorder has no descriptor left (ulimit -n)"));
    } else if (IsDescendant(peer.pid)) {
      connections_.push_back({std::move(socket), peer.pid});
    }
  }
  std::erase_if(connections_, [&](const Connection& connection) {
    std::optional<Result<ScopedFd>> offer = ReceiveOffer(connection.socket.get());
    if (offer) take(connection.pid, std::move(*offer));
    return offer.has_value();
  });
}

}  // namespace weft::recording
