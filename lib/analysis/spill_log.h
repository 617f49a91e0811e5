// Byte logs that move to a temporary file when, together, they outgrow their share of memory.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft::analysis {

// What the logs share. After an error their contents mean nothing.
class SpillFile {
 public:
  explicit SpillFile(size_t memory_budget = size_t{8} << 20) : budget_(memory_budget) {}
  const std::optional<Error>& error() const { return error_; }

 private:
  friend class SpillLog;

  void Write(uint64_t offset, Bytes bytes);
  void Read(uint64_t offset, std::span<uint8_t> to);

  size_t budget_;
  size_t in_memory_ = 0;
  ScopedFd fd_;
  uint64_t size_ = 0;
  std::vector<uint8_t> window_;  // Of the file, for reading in order.
  uint64_t window_offset_ = 0;
  std::optional<Error> error_;
};

class SpillLog {
 public:
  explicit SpillLog(SpillFile& file) : file_(&file) {}

  uint64_t size() const { return spilled_ + tail_size_; }

  // Adds bytes, and returns them to be filled in before the log is next used.
  uint8_t* Extend(size_t size) {
    if (size > tail_.size() - tail_size_) [[unlikely]] {
      MakeRoom(size);
    }
    return tail_.data() + std::exchange(tail_size_, tail_size_ + size);
  }

  void Truncate(uint64_t size) {
    if (size < spilled_) [[unlikely]] {
      TruncateSpilled(size);
    }
    tail_size_ = size - spilled_;
  }

  // The bytes of these two lie within one Extend.
  void Overwrite(uint64_t offset, Bytes bytes);
  void Read(uint64_t offset, std::span<uint8_t> to);

 private:
  struct Extent {
    uint64_t offset;  // In the log.
    uint64_t file_offset;
  };

  void MakeRoom(size_t size);
  void TruncateSpilled(uint64_t size);
  uint64_t FileOffset(uint64_t offset) const;

  SpillFile* file_;
  std::vector<Extent> extents_;
  uint64_t spilled_ = 0;
  std::vector<uint8_t> tail_;
  size_t tail_size_ = 0;
};

}  // namespace weft::analysis
