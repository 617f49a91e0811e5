#pragma once

#include <chrono>
#include <cstdint>

namespace weft::ctf {

// Sends a large file to disk as it grows, and drops those pages from the cache. A long trace then
// evicts nothing of the traced program's, and goes through the same few pages again and again: in a
// virtual machine, fresh ones can cost three times the write.
class WriteBehind {
 public:
  void Grown(int fd, uint64_t size);
  // Gives back the blocks that were set aside past the file's end. Call it before closing `fd`.
  void Release(int fd);

 private:
  uint64_t started_ = uint64_t{64} << 20;  // A small trace stays in the cache, for its readers.
  uint64_t dropped_ = started_;
  bool has_reserved_ = false;
  std::chrono::steady_clock::time_point resume_;
};

}  // namespace weft::ctf
