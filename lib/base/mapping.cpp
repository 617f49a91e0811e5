#include "base/mapping.h"

#include <sys/mman.h>

namespace weft {

Result<Mapping> Mapping::Map(int fd, uint64_t offset, size_t size, int protection, int flags,
                             std::string_view name) {
  void* address = mmap(nullptr, size, protection, flags, fd, static_cast<off_t>(offset));
  if (address == MAP_FAILED) return FailErrno("cannot map {}", name);
  Mapping mapping;
  mapping.data_ = static_cast<uint8_t*>(address);
  mapping.size_ = size;
  return mapping;
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

}  // namespace weft
