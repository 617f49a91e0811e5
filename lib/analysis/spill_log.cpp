#include "analysis/spill_log.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

namespace weft::analysis {
namespace {

constexpr size_t kSmallestSpill = 2048;
constexpr size_t kWindowSize = 32 << 10;

// /tmp is often memory, which is what spilling is meant to save.
std::string TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

}  // namespace

void SpillFile::Write(uint64_t offset, Bytes bytes) {
  window_.clear();
  if (!fd_ && !error_) {
    std::string path = TemporaryFolder() + "/weft-XXXXXX";
    fd_ = ScopedFd(mkostemp(path.data(), O_CLOEXEC));
    if (fd_) unlink(path.c_str());
  }
  while (!bytes.empty() && !error_) {
    const ssize_t count =
        fd_ ? pwrite(fd_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) : -1;
    if (count < 0) {
      error_ = FailErrno("cannot keep this much of the tree in {} (set TMPDIR, or select less)",
                         TemporaryFolder())
                   .value();
      return;
    }
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void SpillFile::Read(uint64_t offset, std::span<uint8_t> to) {
  if (offset < window_offset_ || offset + to.size() > window_offset_ + window_.size()) {
    window_offset_ = offset;
    window_.resize(std::max(kWindowSize, to.size()));
    const ssize_t count =
        pread(fd_.get(), window_.data(), window_.size(), static_cast<off_t>(offset));
    if (count < static_cast<ssize_t>(to.size())) {
      if (!error_) error_ = FailErrno("cannot read a temporary file back").value();
      window_.clear();
      return;
    }
    window_.resize(count);
  }
  std::memcpy(to.data(), window_.data() + (offset - window_offset_), to.size());
}

void SpillLog::MakeRoom(size_t size) {
  if (file_->in_memory_ + tail_.size() > file_->budget_ && tail_size_ >= kSmallestSpill) {
    extents_.push_back({spilled_, file_->size_});
    file_->Write(file_->size_, {tail_.data(), tail_size_});
    file_->size_ += tail_size_;
    spilled_ += std::exchange(tail_size_, 0);
    if (size <= tail_.size()) return;
  }
  const size_t capacity = std::max(2 * tail_.size(), tail_size_ + size);
  file_->in_memory_ += capacity - tail_.size();
  tail_.resize(capacity);
}

void SpillLog::TruncateSpilled(uint64_t size) {
  while (!extents_.empty() && spilled_ > size) {
    const Extent last = extents_.back();
    const uint64_t end = std::max(last.offset, size);
    if (last.file_offset + (spilled_ - last.offset) == file_->size_) file_->size_ -= spilled_ - end;
    spilled_ = end;
    if (end == last.offset) extents_.pop_back();
  }
}

uint64_t SpillLog::FileOffset(uint64_t offset) const {
  const Extent& extent =
      *std::prev(std::ranges::upper_bound(extents_, offset, {}, &Extent::offset));
  return extent.file_offset + (offset - extent.offset);
}

void SpillLog::Overwrite(uint64_t offset, Bytes bytes) {
  if (offset < spilled_) return file_->Write(FileOffset(offset), bytes);
  std::ranges::copy(bytes, tail_.data() + (offset - spilled_));
}

void SpillLog::Read(uint64_t offset, std::span<uint8_t> to) {
  if (to.empty()) return;
  if (offset < spilled_) return file_->Read(FileOffset(offset), to);
  std::copy_n(tail_.data() + (offset - spilled_), to.size(), to.data());
}

}  // namespace weft::analysis
