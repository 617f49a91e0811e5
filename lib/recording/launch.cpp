#include "recording/launch.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cstdlib>
#include <sstream>

namespace weft::recording {
namespace {

bool IsExecutable(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return false;
  errno = EISDIR;
  return !S_ISDIR(status.st_mode) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

Result<> CheckRunnable(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (IsExecutable(name)) return {};
    return FailErrno("cannot run {}", name);
  }
  const char* path = std::getenv("PATH");
  std::istringstream folders(std::string(path != nullptr ? path : "/bin:/usr/bin") + ":");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (IsExecutable((folder.empty() ? "." : folder) + "/" + name)) return {};
  }
  const std::string hint =
      IsExecutable(name) ? fmt::format("; write ./{} for the one in this folder", name) : "";
  return tl::unexpected(
      Error{fmt::format("cannot run {}: command not found{}", name, hint), ENOENT});
}

Result<pid_t> Launch(const std::vector<std::string>& words, const SignalWatch& signals,
                     const std::function<void(pid_t)>& before_exec) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  int ends[2];
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return FailErrno("cannot run {}", words[0]);
  ScopedFd failure(ends[0]);
  ScopedFd report(ends[1]);
  const pid_t child = fork();
  if (child < 0) return FailErrno("cannot run {}", words[0]);
  if (child == 0) {
    if (before_exec) {
      failure.Close();
      prctl(PR_SET_PTRACER, getppid());  // For Yama, which asks that of all but an ancestor.
      if (char go = 0; read(report.get(), &go, 1) != 1) _exit(126);
    }
    signals.Undo();
    execvp(arguments[0], arguments.data());
    const int error = errno;
    _exit(write(report.get(), &error, sizeof error) < 0 ? 126 : 127);
  }
  report.Close();
  if (before_exec) {
    before_exec(child);
    send(failure.get(), "", 1, MSG_NOSIGNAL);
  }
  if (int error = 0; read(failure.get(), &error, sizeof error) == sizeof error) {
    waitpid(child, nullptr, 0);
    errno = error;
    return FailErrno("cannot run {}", words[0]);
  }
  // Each traced process takes two descriptors here. The command keeps the limit that it was given.
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return child;
}

}  // namespace weft::recording
