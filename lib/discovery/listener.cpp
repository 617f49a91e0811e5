#include "discovery/listener.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "control/paths.h"

namespace weft::discovery {

Result<std::unique_ptr<Listener>> Listener::Open(Poller& poller, const std::string& folder,
                                                 const char* name, int type, mode_t mode,
                                                 OnConnection on_connection) {
  std::unique_ptr<Listener> listener(new Listener);
  const std::string& path = listener->path_ = folder + name;
  listener->on_connection_ = std::move(on_connection);
  listener->socket_ = ScopedFd(socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int fd = listener->socket_.get();
  const control::SocketAddress address(folder, name);
  unlink(path.c_str());
  struct stat status{};
  if (bind(fd, address.get(), control::SocketAddress::size()) != 0 ||
      fchmodat(AT_FDCWD, path.c_str(), mode, AT_SYMLINK_NOFOLLOW) != 0 ||
      listen(fd, SOMAXCONN) != 0 || lstat(path.c_str(), &status) != 0) {
    return FailErrno("cannot listen at {}", path);
  }
  listener->inode_ = status.st_ino;
  listener->reserve_ = ScopedFd(open("/", O_PATH | O_CLOEXEC));
  listener->watch_ = poller.Add(fd, [self = listener.get()] { self->Accept(); });
  return listener;
}

Listener::~Listener() {
  if (IsInPlace()) unlink(path_.c_str());
}

bool Listener::IsInPlace() const {
  struct stat status{};
  return lstat(path_.c_str(), &status) == 0 && status.st_ino == inode_;
}

bool Listener::Touch() const {
  if (!IsInPlace()) return false;
  utimensat(AT_FDCWD, path_.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
  return true;
}

void Listener::Accept() {
  // A few at a time, so that a flood of connections starves no ring.
  for (int i = 0; i < 16; ++i) {
    ScopedFd peer(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!peer && (errno == EMFILE || errno == ENFILE)) {
      reserve_.Close();
      ScopedFd(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)).Close();
      reserve_ = ScopedFd(open("/", O_PATH | O_CLOEXEC));
    }
    ucred credentials{};
    socklen_t size = sizeof credentials;
    if (!peer || getsockopt(peer.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) return;
    on_connection_(std::move(peer), credentials);
  }
}

}  // namespace weft::discovery
