#include "model/sink_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "base/file.h"

namespace weft::stm {
namespace {

constexpr uint64_t kMagic = 0x4d4d5453'54464557;  // "WEFTSTMM"
constexpr uint32_t kVersion = 1;
constexpr uint32_t kFirstChannel = 1024;
constexpr uint32_t kChannelCount = 65536;
// Linux puts this over the oldest frame of a buffer that has wrapped.
constexpr uint32_t kBarrier[4] = {0x7fffffff, 0x7fffffff, 0x7fffffff, 0x7fffffff};

class ScopedLock {
 public:
  explicit ScopedLock(int fd) : fd_(fd) {
    while (flock(fd, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  ScopedLock(const ScopedLock&) = delete;
  ScopedLock& operator=(const ScopedLock&) = delete;
  ~ScopedLock() { flock(fd_, LOCK_UN); }

 private:
  int fd_;
};

Result<> WriteAt(int fd, const std::string& path, uint64_t offset, const void* bytes, size_t size) {
  if (lseek(fd, static_cast<off_t>(offset), SEEK_SET) < 0)
    return FailErrno("cannot write {}", path);
  return WriteAll(fd, Bytes(static_cast<const uint8_t*>(bytes), size), path);
}

// The kernel drops the lock when its holder dies.
bool LockPage(int fd, uint32_t first_channel, short type) {
  struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = first_channel, .l_len = 1};
  return fcntl(fd, F_OFD_SETLK, &range) == 0;
}

}  // namespace

struct SinkFile::Head {
  uint64_t magic = kMagic;
  uint32_t version = kVersion;
  uint32_t reserved = 0;
  uint64_t capacity = 0;
  uint64_t written = 0;
};

Result<> SinkFile::Create(const std::string& path, uint64_t capacity) {
  WEFT_TRY_VALUE(fd, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600));
  const Head head{.capacity = capacity / 16 * 16};
  return WriteAt(fd.get(), path, 0, &head, sizeof head);
}

Result<SinkFile> SinkFile::Open(const std::string& path) {
  Result<ScopedFd> fd = OpenFile(path, O_RDWR | O_NOFOLLOW);
  if (!fd) {
    return Fail("the model's sink is gone: {}; run `tracectl use-hardware stm --model --discard`",
                fd.error().message);
  }
  SinkFile file;
  file.path_ = path;
  file.fd_ = std::move(*fd);
  WEFT_TRY(file.ReadHead());
  return file;
}

Result<SinkFile::Head> SinkFile::ReadHead() const {
  Head head;
  if (pread(fd_.get(), &head, sizeof head, 0) != sizeof head || head.magic != kMagic ||
      head.version > kVersion || head.capacity < 16 || (head.capacity | head.written) % 16 != 0) {
    return Fail(
        "the model's sink, {}, is damaged; run `tracectl use-hardware stm --model --discard`",
        path_);
  }
  return head;
}

Result<> SinkFile::Append(Bytes frames) {
  const ScopedLock lock(fd_.get());
  WEFT_TRY_VALUE(head, ReadHead());
  while (!frames.empty()) {
    const uint64_t place = head.written % head.capacity;
    const size_t size = std::min<uint64_t>(frames.size(), head.capacity - place);
    WEFT_TRY(WriteAt(fd_.get(), path_, sizeof head + place, frames.data(), size));
    head.written += size;
    frames = frames.subspan(size);
  }
  return WriteAt(fd_.get(), path_, 0, &head, sizeof head);
}

Result<> SinkFile::Drain(size_t piece_size, const std::function<Result<>(std::string_view)>& take) {
  const ScopedLock lock(fd_.get());
  WEFT_TRY_VALUE(head, ReadHead());
  const uint64_t oldest = head.written - std::min(head.written, head.capacity);
  std::string piece;
  for (uint64_t position = oldest; position < head.written; position += piece.size()) {
    const uint64_t place = position % head.capacity;
    piece.resize(std::min<uint64_t>({piece_size, head.written - position, head.capacity - place}));
    if (pread(fd_.get(), piece.data(), piece.size(), static_cast<off_t>(sizeof head + place)) !=
        static_cast<ssize_t>(piece.size())) {
      return Fail("the model's sink, {}, has been cut short", path_);
    }
    if (position == oldest && oldest > 0) std::memcpy(piece.data(), kBarrier, sizeof kBarrier);
    WEFT_TRY(take(piece));
  }
  head.written = 0;
  WEFT_TRY(WriteAt(fd_.get(), path_, 0, &head, sizeof head));
  if (ftruncate(fd_.get(), sizeof head) != 0) return FailErrno("cannot empty {}", path_);
  return {};
}

std::optional<uint32_t> SinkFile::TakePage() {
  for (uint32_t channel = kFirstChannel; channel < kChannelCount; channel += kChannelsPerPage) {
    if (!pages_.contains(channel) && LockPage(fd_.get(), channel, F_WRLCK))
      return *pages_.insert(channel).first;
  }
  return std::nullopt;
}

void SinkFile::ReturnPage(uint32_t first_channel) {
  if (pages_.erase(first_channel) != 0) LockPage(fd_.get(), first_channel, F_UNLCK);
}

}  // namespace weft::stm
