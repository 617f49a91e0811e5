#include "runtime/daemons.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <ctime>

#include "abi/daemon_paths.h"
#include "runtime/byte_copy.h"
#include "runtime/environment.h"
#include "runtime/offer_socket.h"
#include "runtime/syscalls.h"

namespace weft::runtime {
namespace {

// Builds a path. One that does not fit is cut, and so leads to no socket.
template <size_t Size>
struct Path {
  Path& Add(const char* more) {
    while (*more != '\0' && length + 1 < Size) text[length++] = *more++;
    text[length] = '\0';
    return *this;
  }
  Path& Add(uint32_t number) {
    if (number >= 10) Add(number / 10);
    const char digit[] = {static_cast<char>('0' + number % 10), '\0'};
    return Add(digit);
  }

  size_t length = 0;
  char text[Size];
};

constinit struct {
  Path<1024> named{0, {}};  // By WEFT_HOME, or else by XDG_RUNTIME_DIR.
  Path<48> login{0, {}};
  Path<48> fallback{0, {}};
  Path<48> system{0, {}};
} g_sockets;

bool IsStalled(const struct statx& socket) {
  long now[2] = {};
  return Syscall(SYS_clock_gettime, CLOCK_REALTIME, now) == 0 &&
         static_cast<int32_t>(now[0] - socket.stx_mtime.tv_sec) > abi::kStalledSeconds;
}

bool Connect(const OfferSocket& socket, const char* path, size_t length) {
  if (length + 1 < sizeof sockaddr_un::sun_path) return socket.Connect(path, length, false);
  const long file = Syscall(SYS_openat, AT_FDCWD, path, O_PATH | O_CLOEXEC);
  if (Failed(file)) return false;
  Path<32> alias;
  alias.Add("/proc/self/fd/").Add(static_cast<uint32_t>(file));
  const bool connected = socket.Connect(alias.text, alias.length, false);
  Syscall(SYS_close, file);
  return connected;
}

// `last_inode` keeps one daemon from being asked twice under two names.
bool OfferAt(const char* path, size_t length, uint64_t& last_inode) {
  struct statx status;
  if (length == 0 || Syscall(SYS_statx, AT_FDCWD, path, 0, STATX_INO | STATX_MTIME, &status) != 0) {
    return false;
  }
  const uint64_t inode = status.stx_ino ^ uint64_t { status.stx_dev_minor } << 40;
  if (inode == last_inode) return false;
  last_inode = inode;
  const OfferSocket socket(false);
  // Only root can put a socket in /run. In a user namespace, root may have any number.
  if (!Connect(socket, path, length) || (path != g_sockets.system.text && !socket.PeerMayTrace()) ||
      !socket.Send()) {
    return false;
  }
  if (!IsStalled(status)) socket.AwaitAnswer(abi::kDaemonWaitSeconds);
  return true;
}

bool IsInContainer() {
  constexpr uint64_t kFirstPidNamespace = 0xEFFFFFFC;
  struct statx status;
  return Syscall(SYS_statx, AT_FDCWD, "/proc/self/ns/pid", 0, STATX_INO, &status) == 0 &&
         status.stx_ino != kFirstPidNamespace;
}

}  // namespace

void FindDaemons(bool is_filtered) {
  const char* home = FindVariable(abi::kHomeVariable);
  const bool has_home = home != nullptr && home[0] != '\0';
  // A container's filter allows sockets. A service's may kill for one, so it waits to be found.
  if (is_filtered && !has_home && !IsInContainer()) return;
  g_sockets.system.Add(abi::kSystemFolder).Add(abi::kOfferSocketName);
  if (has_home) {
    g_sockets.named.Add(home).Add(abi::kOfferSocketName);
    return;
  }
  const auto user = static_cast<uint32_t>(getauxval(AT_EUID));
  if (user == 0 || getauxval(AT_SECURE) != 0) return;
  if (const char* runtime = FindVariable(abi::kRuntimeVariable))
    g_sockets.named.Add(runtime).Add(abi::kRuntimeSubfolder).Add(abi::kOfferSocketName);
  g_sockets.login.Add(abi::kLoginFolderPrefix).Add(user).Add(abi::kRuntimeSubfolder);
  g_sockets.login.Add(abi::kOfferSocketName);
  g_sockets.fallback.Add(abi::kFallbackFolderPrefix).Add(user).Add(abi::kOfferSocketName);
}

bool OfferToDaemons() {
  uint64_t last_inode = 0;
  const auto offer = [&](const auto& path) { return OfferAt(path.text, path.length, last_inode); };
  const bool user = offer(g_sockets.named) || offer(g_sockets.login) || offer(g_sockets.fallback);
  return offer(g_sockets.system) || user;
}

}  // namespace weft::runtime
