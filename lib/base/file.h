#pragma once

#include <sys/types.h>

#include <string>

#include "base/bytes.h"
#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft {

// open(2) with O_CLOEXEC.
Result<ScopedFd> OpenFile(const std::string& path, int flags, mode_t mode = 0666);

// The whole of a file, which may be in /proc. One longer than `limit` bytes is refused.
Result<std::string> ReadFile(const std::string& path, size_t limit = size_t{256} << 20);

// Writes all of `bytes`. `name` is for the error.
Result<> WriteAll(int fd, Bytes bytes, std::string_view name);
Result<> WriteAll(int fd, std::string_view text, std::string_view name);

}  // namespace weft
