#include "recording/launch.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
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

Result<pid_t> Launch(const std::vector<std::string>& words, const SignalWatch& signals) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  int ends[2];
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || pipe2(ends, O_CLOEXEC) != 0)
    return FailErrno("cannot run {}", words[0]);
  const ScopedFd failure(ends[0]);
  ScopedFd report(ends[1]);
  const pid_t child = fork();
  if (child < 0) return FailErrno("cannot run {}", words[0]);
  if (child == 0) {
    signals.Undo();
    execvp(arguments[0], arguments.data());
    const int error = errno;
    _exit(write(report.get(), &error, sizeof error) < 0 ? 126 : 127);
  }
  report.Close();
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
