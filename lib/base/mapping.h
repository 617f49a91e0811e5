#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "base/result.h"

namespace weft {

// Owns a range of mapped memory.
class Mapping {
 public:
  // mmap(2). `name` is for the error.
  static Result<Mapping> Map(int fd, uint64_t offset, size_t size, int protection, int flags,
                             std::string_view name);

  Mapping() = default;
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  uint8_t* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  uint8_t* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace weft
