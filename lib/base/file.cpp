#include "base/file.h"

#include <fcntl.h>

#include "base/units.h"

namespace weft {

Result<ScopedFd> OpenFile(const std::string& path, int flags, mode_t mode) {
  ScopedFd fd(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!fd) return FailErrno("cannot {} {}", (flags & O_CREAT) != 0 ? "create" : "open", path);
  return fd;
}

Result<std::string> ReadFile(const std::string& path, size_t limit) {
  WEFT_TRY_VALUE(fd, OpenFile(path, O_RDONLY));
  std::string text;
  char buffer[16384];
  for (;;) {
    const ssize_t count = read(fd.get(), buffer, sizeof buffer);
    if (count == 0) return text;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return FailErrno("cannot read {}", path);
    text.append(buffer, count);
    if (text.size() > limit) return Fail("{} is over the limit of {}", path, FormatSize(limit));
  }
}

Result<> WriteAll(int fd, Bytes bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return FailErrno("cannot write {}", name);
    bytes = bytes.subspan(count);
  }
  return {};
}

Result<> WriteAll(int fd, std::string_view text, std::string_view name) {
  return WriteAll(fd, Bytes(reinterpret_cast<const uint8_t*>(text.data()), text.size()), name);
}

}  // namespace weft
