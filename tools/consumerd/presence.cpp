#include "consumerd/presence.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <chrono>
#include <ctime>
#include <thread>

#include "base/file.h"
#include "base/terminal_text.h"

namespace weft::consumerd {
namespace {

constexpr off_t kMaxLogSize = 1 << 20;

std::string& LogPath() {
  static std::string path;
  return path;
}

void OpenLog() {
  Result<ScopedFd> file = OpenFile(LogPath(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0600);
  if (!file) file = OpenFile("/dev/null", O_WRONLY);
  if (!file) return;
  dup2(file->get(), STDOUT_FILENO);
  dup2(file->get(), STDERR_FILENO);
}

}  // namespace

Result<ScopedFd> LockFolder(const std::string& folder) {
  const std::string path = folder + "/daemon.pid";
  WEFT_TRY_VALUE(file, OpenFile(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600));
  // One that has just been told to stop may need a moment.
  for (int tries = 0; flock(file.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) return FailErrno("cannot lock {}", path);
    if (tries == 100) {
      const int other = std::atoi(ReadFile(path).value_or("").c_str());
      return tl::unexpected(Error{
          fmt::format("a daemon is running in {} already, as process {}", folder, other), EBUSY});
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  if (ftruncate(file.get(), 0) != 0) return FailErrno("cannot write {}", path);
  WEFT_TRY(WriteAll(file.get(), fmt::format("{}\n", getpid()), path));
  return std::move(file);
}

Result<ScopedFd> StartDetaching() {
  closefrom(3);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return FailErrno("cannot make a pipe");
  ScopedFd ready(ends[0]);
  ScopedFd parent(ends[1]);
  const pid_t child = fork();
  if (child < 0) return FailErrno("cannot fork");
  if (child > 0) {
    parent.Close();
    char byte = 0;
    _exit(read(ready.get(), &byte, 1) == 1 ? 0 : 1);
  }
  setsid();
  return parent;
}

void FinishDetaching(ScopedFd parent, const std::string& folder) {
  LogPath() = folder + "/daemon.log";
  OpenLog();
  if (const Result<ScopedFd> nothing = OpenFile("/dev/null", O_RDONLY))
    dup2(nothing->get(), STDIN_FILENO);
  if (chdir("/") != 0) Log("cannot leave the current folder");
  (void)WriteAll(parent.get(), "+", "");  // If the parent has gone, nobody waits.
}

std::string TakeManagerAddress() {
  constexpr char kVariable[] = "NOTIFY_SOCKET";
  const char* value = std::getenv(kVariable);
  std::string address = value != nullptr ? value : "";
  unsetenv(kVariable);
  return address;
}

Result<> TellManagerOfReadiness(const std::string& address) {
  constexpr std::string_view kReady = "READY=1";
  sockaddr_un name{.sun_family = AF_UNIX};
  const size_t size =
      offsetof(sockaddr_un, sun_path) + address.copy(name.sun_path, sizeof name.sun_path);
  if (address.starts_with('@')) name.sun_path[0] = '\0';
  const ScopedFd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (sendto(sender.get(), kReady.data(), kReady.size(), MSG_NOSIGNAL,
             reinterpret_cast<const sockaddr*>(&name), size) < 0) {
    return FailErrno("cannot tell the service manager at {} that it is ready", address);
  }
  return {};
}

void Log(const std::string& text) {
  if (struct stat status{};
      !LogPath().empty() && fstat(STDERR_FILENO, &status) == 0 && status.st_size > kMaxLogSize) {
    rename(LogPath().c_str(), (LogPath() + ".1").c_str());
    OpenLog();
  }
  const time_t now = time(nullptr);
  tm parts{};
  char stamp[32];
  strftime(stamp, sizeof stamp, "%F %T", localtime_r(&now, &parts));
  (void)WriteAll(STDERR_FILENO, fmt::format("{} {}\n", stamp, Printable(text)), "the log");
}

}  // namespace weft::consumerd
