#include "ctf/write_behind.h"

#include <fcntl.h>

namespace weft::ctf {
namespace {

constexpr uint64_t kStep = 8 << 20;
constexpr uint64_t kLag = 4 * kStep;  // Only pages that have been written can be dropped.
constexpr std::chrono::milliseconds kSlowStep(20);

}  // namespace

void WriteBehind::Grown(int fd, uint64_t size) {
  if (size < started_ + kStep) return;
  const uint64_t offset = started_;
  started_ += kStep;
  const auto begin = std::chrono::steady_clock::now();
  if (begin < resume_) {
    dropped_ = started_;
    return;
  }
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
