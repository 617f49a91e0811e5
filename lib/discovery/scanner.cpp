#include "discovery/scanner.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <bit>
#include <memory>

#include "abi/control.h"
#include "abi/daemon_paths.h"
#include "base/file.h"
#include "control/paths.h"

namespace weft::discovery {
namespace {

// A look lists all of a process's descriptors, and as root reads its mappings.
constexpr uint32_t kLastLookAge = 8;

bool HasMemfdAtUsualNumber(int proc, pid_t pid) {
  static const std::string kLink = fmt::format("/memfd:{} ", abi::kMemfdName);
  char target[32];
  const ssize_t size =
      readlinkat(proc, fmt::format("{}/fd/1000", pid).c_str(), target, sizeof target);
  return size > 0 && std::string_view(target, size).starts_with(kLink);
}

bool IsKernelThread(pid_t pid) {
  constexpr uint32_t kKernelThreadFlag = 0x200000;
  const std::string text = ReadFile(fmt::format("/proc/{}/stat", pid)).value_or("");
  size_t flags = text.rfind(')');
  for (int i = 0; i < 7 && flags != std::string::npos; ++i) flags = text.find(' ', flags + 1);
  return flags != std::string::npos && (std::atol(&text[flags]) & kKernelThreadFlag) != 0;
}

}  // namespace

void Scanner::Scan(bool all, const std::function<bool(pid_t)>& is_known,
                   const std::function<void(pid_t)>& look) {
  const std::unique_ptr<DIR, int (*)(DIR*)> proc(opendir("/proc"), closedir);
  if (proc == nullptr) return;
  std::unordered_map<pid_t, Seen> present(seen_.size());
  while (const dirent* entry = readdir(proc.get())) {
    const pid_t pid = std::atoi(entry->d_name);
    if (pid == 0 || is_known(pid)) continue;
    const auto before = seen_.find(pid);
    Seen& seen = present[pid] = before != seen_.end() && before->second.inode == entry->d_ino
                                    ? before->second
                                    : Seen{entry->d_ino, 0, IsKernelThread(pid)};
    ++seen.age;
    if (!seen.is_kernels && (all || (seen.age <= kLastLookAge && std::has_single_bit(seen.age)) ||
                             HasMemfdAtUsualNumber(dirfd(proc.get()), pid))) {
      look(pid);
    }
  }
  seen_ = std::move(present);
}

bool HasOtherHome(pid_t pid) {
  static const std::string kOwn = control::Home();
  if (kOwn.empty()) return false;
  const std::string variables = '\0' + ReadFile(fmt::format("/proc/{}/environ", pid)).value_or("");
  const std::string key = '\0' + fmt::format("{}=", abi::kHomeVariable);
  const size_t found = variables.find(key);
  const std::string home = found != std::string::npos ? variables.c_str() + found + key.size() : "";
  if (home.empty() || home == kOwn) return false;
  const std::string path =
      fmt::format("/proc/{}/{}/{}", pid, home[0] == '/' ? "root" : "cwd", home);
  struct stat theirs{};
  struct stat ours{};
  return stat(path.c_str(), &theirs) != 0 || stat(kOwn.c_str(), &ours) != 0 ||
         theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino;
}

}  // namespace weft::discovery
