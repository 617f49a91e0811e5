#include "ctf/write_behind.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace weft::ctf {
namespace {

constexpr uint64_t kStep = 8 << 20;
constexpr uint64_t kLag = 4 * kStep;  // Only pages that have been written can be dropped.
constexpr std::chrono::milliseconds kSlowStep(20);
constexpr uint64_t kPlentyOfRoom = uint64_t{1} << 30;

// ext4 otherwise books each block by itself, which is a fifth of the cost of writing. Other file
// systems gain nothing, or stop compressing.
bool ReserveNextStep(int fd, uint64_t size) {
  struct statfs disk{};
  if (fstatfs(fd, &disk) != 0 || disk.f_type != EXT4_SUPER_MAGIC ||
      disk.f_bavail * disk.f_bsize < kPlentyOfRoom) {
    return false;
  }
  fallocate(fd, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(size), kStep);
  return true;
}

}  // namespace

void WriteBehind::Release(int fd) {
  struct stat status{};
  if (has_reserved_ && fstat(fd, &status) == 0) has_reserved_ = ftruncate(fd, status.st_size) != 0;
}

void WriteBehind::Grown(int fd, uint64_t size) {
  if (size < started_ + kStep) return;
  const uint64_t offset = started_;
  started_ += kStep;
  const auto begin = std::chrono::steady_clock::now();
  if (begin < resume_) {
    dropped_ = started_;
    return;
  }
  has_reserved_ |= ReserveNextStep(fd, size);
  // Both are advice: the file is the same if they fail.
  sync_file_range(fd, static_cast<off_t>(offset), kStep, SYNC_FILE_RANGE_WRITE);
  if (started_ - dropped_ > kLag) {
    posix_fadvise(fd, static_cast<off_t>(dropped_), kStep, POSIX_FADV_DONTNEED);
    dropped_ += kStep;
  }
  // A slow disk's queue is full. Let the cache take the burst.
  const auto end = std::chrono::steady_clock::now();
  if (end - begin > kSlowStep) resume_ = end + 10 * (end - begin);
}

}  // namespace weft::ctf
