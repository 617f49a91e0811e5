#include "runtime/offer_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>

#include "runtime/byte_copy.h"
#include "runtime/shared_file.h"
#include "runtime/syscalls.h"

namespace weft::runtime {
namespace {

template <typename... Args>
long SyscallUninterrupted(Args... args) {
  long result = 0;
  do {
    result = Syscall(args...);
  } while (result == -EINTR);
  return result;
}

}  // namespace

OfferSocket::OfferSocket(bool may_wait)
    : fd_(Syscall(SYS_socket, AF_UNIX,
                  SOCK_SEQPACKET | SOCK_CLOEXEC | (may_wait ? 0 : SOCK_NONBLOCK), 0)) {}

OfferSocket::~OfferSocket() {
  if (!Failed(fd_)) Syscall(SYS_close, fd_);
}

bool OfferSocket::Connect(const char* name, size_t length, bool is_abstract) const {
  sockaddr_un address;
  if (Failed(fd_) || length + 1 >= sizeof address.sun_path) return false;
  ClearBytes(&address, sizeof address);
  address.sun_family = AF_UNIX;
  CopyBytes(address.sun_path + (is_abstract ? 1 : 0), name, length);
  return SyscallUninterrupted(SYS_connect, fd_, &address,
                              offsetof(sockaddr_un, sun_path) + length + 1) == 0;
}

bool OfferSocket::PeerMayTrace() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  return Syscall(SYS_getsockopt, fd_, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == 0 || peer.uid == static_cast<uid_t>(Syscall(SYS_geteuid)));
}

bool OfferSocket::Send() const {
  const int memfd = SharedFileDescriptor();
  abi::Offer offer{abi::kControlMagic, abi::kControlVersion, 0};
  iovec body{&offer, sizeof offer};
  alignas(cmsghdr) unsigned char rights[CMSG_LEN(sizeof memfd)];
  const cmsghdr header{sizeof rights, SOL_SOCKET, SCM_RIGHTS};
  CopyBytes(rights, &header, sizeof header);
  CopyBytes(rights + CMSG_LEN(0), &memfd, sizeof memfd);
  const msghdr message{nullptr, 0, &body, 1, rights, memfd < 0 ? 0 : sizeof rights, 0};
  return SyscallUninterrupted(SYS_sendmsg, fd_, &message, MSG_NOSIGNAL) == sizeof offer;
}

void OfferSocket::AwaitAnswer(long seconds) const {
  pollfd answer{static_cast<int>(fd_), POLLIN, 0};
  long left[2] = {seconds, 0};  // The kernel counts it down, across interruptions too.
  SyscallUninterrupted(SYS_ppoll, &answer, 1, seconds != 0 ? left : nullptr, nullptr, 0);
}

}  // namespace weft::runtime
