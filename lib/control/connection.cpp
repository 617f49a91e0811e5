#include "control/connection.h"

#include <poll.h>
#include <sys/socket.h>

#include <chrono>

#include "abi/daemon_paths.h"
#include "control/paths.h"

namespace weft::control {
namespace {

tl::unexpected<Error> Gone() {
  return tl::unexpected(
      Error{fmt::format("weft-consumerd has stopped; see {}/daemon.log", DaemonFolder()), EPIPE});
}

}  // namespace

Result<Connection> Connection::Open() {
  const std::string folder = DaemonFolder();
  const SocketAddress address(folder, abi::kControlSocketName);
  Connection connection;
  connection.socket_ = ScopedFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{30, 0};
  setsockopt(connection.fd(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  if (connect(connection.fd(), address.get(), SocketAddress::size()) != 0) {
    if (errno == ENOENT || errno == ECONNREFUSED) {
      return tl::unexpected(Error{"no daemon is running; `tracectl create` starts one", ENOENT});
    }
    if (errno == EACCES) {
      return tl::unexpected(Error{
          fmt::format("the daemon in {} is another user's; set WEFT_HOME to a folder of your own",
                      folder),
          EACCES});
    }
    return FailErrno("cannot reach the daemon in {}", folder);
  }
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection.fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      (peer.uid != geteuid() && peer.uid != 0 && (geteuid() != 0 || Home().empty()))) {
    return Fail("the daemon in {} is run by user {}, not by you", folder, peer.uid);
  }
  return connection;
}

Result<> Connection::Send(std::string line) {
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t count = send(fd(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    // A daemon that hangs up first has said why.
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET)) return {};
    if (count < 0) return FailErrno("cannot write to the daemon");
    rest.remove_prefix(count);
  }
  return {};
}

Result<std::optional<std::string>> Connection::Receive(int timeout_ms) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(timeout_ms);
  for (;;) {
    if (const size_t end = received_.find('\n', searched_); end != std::string::npos) {
      std::string line = received_.substr(taken_, end - taken_);
      searched_ = taken_ = end + 1;
      return std::optional(std::move(line));
    }
    received_.erase(0, std::exchange(taken_, 0));
    searched_ = received_.size();
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd readable{fd(), POLLIN, 0};
    const int ready = poll(&readable, 1, timeout_ms < 0 ? -1 : std::max(static_cast<int>(left), 0));
    if (ready == 0) return std::optional<std::string>();
    if (ready < 0) return FailErrno("cannot wait for the daemon");
    char buffer[16384];
    const ssize_t count = read(fd(), buffer, sizeof buffer);
    if (count <= 0) return Gone();
    received_.append(buffer, count);
  }
}

}  // namespace weft::control
