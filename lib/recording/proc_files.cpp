#include "recording/proc_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "abi/control.h"
#include "base/file.h"

namespace weft::recording {
namespace {

std::string MemfdLink() { return fmt::format("/memfd:{} (deleted)", abi::kMemfdName); }

std::string ValueOf(const std::string& status, std::string_view key) {
  const std::string label = fmt::format("\n{}:\t", key);
  const size_t found = status.find(label);
  if (found == std::string::npos) return "";
  const size_t start = found + label.size();
  return status.substr(start, status.find('\n', start) - start);
}

int NumberOf(const std::string& status, std::string_view key) {
  return std::atoi(ValueOf(status, key).c_str());
}

}  // namespace

Result<ProcessStatus> ReadStatus(pid_t pid) {
  WEFT_TRY_VALUE(text, ReadFile(fmt::format("/proc/{}/status", pid)));
  text.insert(0, "\n");
  const std::string pids = ValueOf(text, "NStgid");
  const pid_t own_pid = pids.empty() ? pid : std::atoi(pids.c_str() + (pids.rfind('\t') + 1));
  return ProcessStatus{ValueOf(text, "Name"),
                       NumberOf(text, "Tgid"),
                       own_pid,
                       NumberOf(text, "PPid"),
                       NumberOf(text, "Seccomp"),
                       NumberOf(text, "Seccomp_filters"),
                       std::strtoull(ValueOf(text, "ShdPnd").c_str(), nullptr, 16),
                       static_cast<uid_t>(std::atol(ValueOf(text, "Uid").c_str())),
                       static_cast<gid_t>(std::atol(ValueOf(text, "Gid").c_str()))};
}

std::vector<std::string> ReadCommandLine(pid_t pid) {
  constexpr size_t kLimit = 4096;
  std::istringstream text(
      ReadFile(fmt::format("/proc/{}/cmdline", pid)).value_or("").substr(0, kLimit));
  std::vector<std::string> words;
  for (std::string word; std::getline(text, word, '\0');) words.push_back(word);
  return words;
}

std::string ReadThreadName(pid_t pid, pid_t tid) {
  std::string name = ReadFile(fmt::format("/proc/{}/task/{}/comm", pid, tid)).value_or("");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

pid_t LiveThread(pid_t pid) {
  const auto lives = [](pid_t tid) {
    return access(fmt::format("/proc/{}/root", tid).c_str(), F_OK) == 0 || errno != ENOENT;
  };
  if (lives(pid)) return pid;
  std::error_code error;
  for (std::filesystem::directory_iterator task(fmt::format("/proc/{}/task", pid), error), end;
       !error && task != end; task.increment(error)) {
    if (const pid_t tid = std::atoi(task->path().filename().c_str()); lives(tid)) return tid;
  }
  return pid;
}

uint64_t MonotonicOffset(const std::string& process) {
  std::istringstream words(ReadFile("/proc/" + process + "/timens_offsets").value_or(""));
  std::string clock;
  int64_t seconds = 0;
  uint64_t nanos = 0;
  words >> clock >> seconds >> nanos;
  return static_cast<uint64_t>(seconds) * 1'000'000'000 + nanos;
}

ExecWatch::ExecWatch(pid_t pid)
    : maps_(open(fmt::format("/proc/{}/maps", LiveThread(pid)).c_str(), O_RDONLY | O_CLOEXEC)) {}

// The file stays tied to the address space that it was opened on.
bool ExecWatch::MayHaveHappened() const {
  char first = 0;
  return pread(maps_.get(), &first, 1, 0) != 1;
}

bool IsDescendant(pid_t pid) {
  // An ancestor that exits on the way hands its children to this process, so start again.
  for (int attempt = 0; attempt < 8; ++attempt) {
    Result<ProcessStatus> status = ReadStatus(pid);
    for (; status; status = ReadStatus(status->parent)) {
      if (status->parent == getpid()) return true;
      if (status->parent <= 1) return false;
    }
  }
  return false;
}

Result<std::vector<ScopedFd>> OpenSharedFiles(pid_t pid) {
  std::error_code error;
  std::vector<ScopedFd> files;
  pid = LiveThread(pid);
  for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", pid), error), end;
       !error && entry != end; entry.increment(error)) {
    std::error_code closed;
    if (std::filesystem::read_symlink(*entry, closed) != MemfdLink()) continue;
    if (Result<ScopedFd> file = OpenFile(entry->path(), O_RDWR)) files.push_back(std::move(*file));
  }
  if (error) return tl::unexpected(Error{error.message(), error.value()});
  // Root can reach the file through a mapping, after the process has closed its descriptor.
  if (files.empty()) {
    std::istringstream maps(ReadFile(fmt::format("/proc/{}/maps", pid)).value_or(""));
    for (std::string line; files.empty() && std::getline(maps, line);) {
      if (!line.ends_with(MemfdLink()) || line.find(" 00000000 ") != std::string::npos) continue;
      uint64_t begin = 0;
      uint64_t end = 0;
      char dash = 0;
      std::istringstream(line) >> std::hex >> begin >> dash >> end;
      if (auto file =
              OpenFile(fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, begin, end), O_RDWR)) {
        files.push_back(std::move(*file));
      }
    }
  }
  return files;
}

bool MapsSharedFile(pid_t pid, ino_t inode) {
  pid = LiveThread(pid);
  std::istringstream maps(ReadFile(fmt::format("/proc/{}/maps", pid)).value_or(""));
  for (std::string line; std::getline(maps, line);) {
    if (line.ends_with(MemfdLink()) &&
        (inode == 0 || line.find(fmt::format(" {} ", inode)) != std::string::npos)) {
      return true;
    }
  }
  return false;
}

uint32_t PresentCpuCount() {
  // A list such as "0-3,8-11".
  const std::string list = ReadFile("/sys/devices/system/cpu/present").value_or("");
  const int highest = std::atoi(list.c_str() + (list.find_last_of("-,") + 1));
  return std::max<long>(highest + 1, sysconf(_SC_NPROCESSORS_ONLN));
}

bool KernelOvercommits() {
  return !ReadFile("/proc/sys/vm/overcommit_memory").value_or("").starts_with('2');
}

}  // namespace weft::recording
