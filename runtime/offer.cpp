#include "runtime/offer.h"

#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>

#include "runtime/byte_copy.h"
#include "runtime/environment.h"
#include "runtime/shared_file.h"
#include "runtime/slots.h"
#include "runtime/syscalls.h"

namespace weft::runtime {
namespace {

char g_recorders[abi::kSlotCount * sizeof sockaddr_un::sun_path];

template <typename... Args>
long SyscallUninterrupted(Args... args) {
  long result = 0;
  do {
    result = Syscall(args...);
  } while (result == -EINTR);
  return result;
}

bool Connect(long socket, const char* name, size_t length, bool is_abstract) {
  sockaddr_un address;
  if (length + 1 >= sizeof address.sun_path) return false;
  ClearBytes(&address, sizeof address);
  address.sun_family = AF_UNIX;
  CopyBytes(address.sun_path + (is_abstract ? 1 : 0), name, length);
  return SyscallUninterrupted(SYS_connect, socket, &address,
                              offsetof(sockaddr_un, sun_path) + length + 1) == 0;
}

// Anyone can listen under the name once the recorder is gone.
bool PeerMayTrace(long socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return Syscall(SYS_getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == 0 || peer.uid == Syscall(SYS_geteuid));
}

bool SendOffer(long socket) {
  const int memfd = SharedFileDescriptor();
  if (memfd < 0 || !PeerMayTrace(socket)) return false;
  abi::Offer offer{abi::kControlMagic, abi::kControlVersion, 0};
  iovec body{&offer, sizeof offer};
  alignas(cmsghdr) unsigned char rights[CMSG_LEN(sizeof memfd)];
  const cmsghdr header{sizeof rights, SOL_SOCKET, SCM_RIGHTS};
  CopyBytes(rights, &header, sizeof header);
  CopyBytes(rights + CMSG_LEN(0), &memfd, sizeof memfd);
  const msghdr message{nullptr, 0, &body, 1, rights, sizeof rights, 0};
  return SyscallUninterrupted(SYS_sendmsg, socket, &message, MSG_NOSIGNAL) == sizeof offer;
}

// A recorder listens under an abstract name, which reaches into other mount namespaces, and at the
// same path, which reaches into other network namespaces.
void OfferToNamed(const char* name, size_t length) {
  const long socket = Syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (Failed(socket)) return;
  const bool sent = (Connect(socket, name, length, true) || Connect(socket, name, length, false)) &&
                    SendOffer(socket);
  char reply = 0;
  if (sent) SyscallUninterrupted(SYS_read, socket, &reply, 1);
  Syscall(SYS_close, socket);
}

void FindRecorderInLimit() {
  rlimit limit{};
  if (Syscall(SYS_prlimit64, 0, RLIMIT_LOCKS, nullptr, &limit) != 0 ||
      (limit.rlim_cur ^ abi::kRecorderLimitTag) >> 4 * abi::kRecorderNumberDigits != 0) {
    return;
  }
  constexpr size_t kPrefixLength = sizeof abi::kRecorderSocketPrefix - 1;
  CopyBytes(g_recorders, abi::kRecorderSocketPrefix, kPrefixLength);
  for (int i = abi::kRecorderNumberDigits; i-- > 0; limit.rlim_cur /= 16) {
    g_recorders[kPrefixLength + i] = "0123456789abcdef"[limit.rlim_cur % 16];
  }
}

}  // namespace

void FindRecorders() {
  const char* names = FindVariable(abi::kRecorderVariable);
  for (size_t i = 0; names != nullptr && names[i] != '\0' && i + 1 < sizeof g_recorders; ++i) {
    g_recorders[i] = names[i];
  }
  if (names == nullptr && getauxval(AT_SECURE) == 0) FindRecorderInLimit();
}

bool OfferToRecorders() {
  for (const char* name = g_recorders; *name != '\0';) {
    size_t length = 0;
    while (name[length] != '\0' && name[length] != ':') ++length;
    OfferToNamed(name, length);
    name += name[length] == ':' ? length + 1 : length;
  }
  return IsRecorded();
}

}  // namespace weft::runtime
