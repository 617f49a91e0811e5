#include "discovery/exit_status.h"

#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <chrono>
#include <sstream>

#include "base/file.h"

namespace weft::discovery {
namespace {

// struct pidfd_info, which Debian 12's headers lack.
struct PidfdInfo {
  uint64_t mask;
  uint64_t cgroup;
  uint32_t ids[11];
  int32_t exit_code;
};
constexpr uint64_t kInfoExit = 8;
constexpr uint32_t kExitEvent = 0x80000000;
constexpr size_t kHeadSize = NLMSG_HDRLEN + sizeof(cn_msg);

std::optional<int> AfterReaping(int pidfd) {
  PidfdInfo info{.mask = kInfoExit};
  if (ioctl(pidfd, _IOWR(0xFF, 11, PidfdInfo), &info) != 0 || (info.mask & kInfoExit) == 0)
    return std::nullopt;
  return info.exit_code;
}

std::optional<int> OfZombie(pid_t pid) {
  constexpr int kExitCodeColumn = 52;
  // To a reader that may not trace the process, that column is 0, and this link is refused.
  if (char first = 0;
      readlink(fmt::format("/proc/{}/exe", pid).c_str(), &first, 1) < 0 && errno == EACCES)
    return std::nullopt;
  const std::string text = ReadFile(fmt::format("/proc/{}/stat", pid)).value_or("");
  std::istringstream columns(text.substr(text.rfind(')') + 1));
  std::string word;
  if (!(columns >> word) || word != "Z") return std::nullopt;
  for (int column = 4; column <= kExitCodeColumn; ++column) columns >> word;
  return columns ? std::optional(std::atoi(word.c_str())) : std::nullopt;
}

}  // namespace

std::optional<int> ReadExitStatus(pid_t pid, int pidfd) {
  if (const std::optional<int> status = AfterReaping(pidfd)) return status;
  const std::optional<int> status = OfZombie(pid);
  return status ? status : AfterReaping(pidfd);
}

bool KernelKeepsExitStatus() {
  utsname names{};
  uname(&names);
  std::pair<int, int> version;
  char dot = 0;
  std::istringstream(names.release) >> version.first >> dot >> version.second;
  return version >= std::pair(6, 15);
}

Result<ExitReports> ExitReports::Open(std::function<bool(pid_t)> is_wanted) {
  ExitReports reports;
  reports.is_wanted_ = std::move(is_wanted);
  reports.socket_ =
      ScopedFd(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_CONNECTOR));
  const sockaddr_nl address{.nl_family = AF_NETLINK, .nl_groups = CN_IDX_PROC};
  uint8_t request[kHeadSize + sizeof(uint32_t)];
  const cn_msg message{.id = {CN_IDX_PROC, CN_VAL_PROC}, .len = sizeof(uint32_t)};
  uint8_t* out = StoreUnchecked(request, nlmsghdr{sizeof request, NLMSG_DONE, 0, 0, 0});
  std::memcpy(out, &message, sizeof message);
  StoreUnchecked(request + kHeadSize, uint32_t{PROC_CN_MCAST_LISTEN});
  if (bind(reports.fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      send(reports.fd(), request, sizeof request, 0) < 0) {
    return FailErrno("cannot listen for exits");
  }
  // The kernel acknowledges at once, but only to those whom it serves.
  if (recv(reports.fd(), request, sizeof request, 0) < 0)
    return Fail("the kernel reports no exits to a container");
  return reports;
}

void ExitReports::Read() {
  uint8_t bytes[kHeadSize + sizeof(proc_event)] = {};
  for (int i = 0; i < 4096 && (recv(fd(), bytes, sizeof bytes, 0) > 0 || errno == ENOBUFS); ++i) {
    const auto event = LoadUnchecked<proc_event>(bytes + kHeadSize);
    const auto& exit = event.event_data.exit;
    // A thread that ends by itself has the status 0, whatever becomes of its process.
    const bool tells = exit.exit_code != 0 || exit.process_pid == exit.process_tgid;
    if (event.what == kExitEvent && tells && is_wanted_(exit.process_tgid))
      statuses_[exit.process_tgid] = static_cast<int>(exit.exit_code);
  }
}

std::optional<int> ExitReports::Take(pid_t pid) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  for (Read(); !statuses_.contains(pid) && std::chrono::steady_clock::now() < deadline; Read()) {
    pollfd readable{fd(), POLLIN, 0};
    poll(&readable, 1, 10);
  }
  const auto taken = statuses_.extract(pid);
  return taken ? std::optional(taken.mapped()) : std::nullopt;
}

}  // namespace weft::discovery
