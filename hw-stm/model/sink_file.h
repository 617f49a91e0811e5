// A model of a CoreSight sink and of the driver's channels: a circular buffer in a file, which any
// number of recorders share.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "base/bytes.h"
#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft::stm {

class SinkFile {
 public:
  static constexpr uint32_t kChannelsPerPage = 16;

  // Empty. The file grows as it fills.
  static Result<> Create(const std::string& path, uint64_t capacity);
  static Result<SinkFile> Open(const std::string& path);

  // Waits for as long as it is being read.
  Result<> Append(Bytes frames);
  // Passes on all that it holds, oldest first, and then empties it, unless `take` fails.
  Result<> Drain(size_t piece_size, const std::function<Result<>(std::string_view)>& take);

  // The first channel of the lowest page that no recorder has.
  std::optional<uint32_t> TakePage();
  void ReturnPage(uint32_t first_channel);

 private:
  struct Head;

  Result<Head> ReadHead() const;

  std::string path_;
  ScopedFd fd_;
  std::set<uint32_t> pages_;
};

}  // namespace weft::stm
