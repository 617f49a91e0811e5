// The stream files of one trace and their indexes, with a bounded number of descriptors.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "base/scoped_fd.h"
#include "ctf/packet_format.h"
#include "ctf/write_behind.h"

namespace weft::ctf {

// Writes `first` and `second` at `offset`, the end of the file, in one system call if it can. On
// failure the file is cut back to `offset`.
Result<> AppendWhole(int fd, uint64_t offset, Bytes first, Bytes second, const std::string& path);

class StreamFiles {
 public:
  StreamFiles(std::string folder, const Uuid& uuid) : folder_(std::move(folder)), uuid_(uuid) {}

  // Adds a stream, whose file is created with its first packet.
  uint32_t Add();
  uint64_t LastTime(uint32_t stream) const { return streams_[stream].last_time; }

  // The caller sets the head's process, pid, cpu, count and times; it starts no earlier than
  // LastTime. After a failure the file still ends with a whole packet.
  Result<> Append(uint32_t stream, PacketHead head, Bytes body, uint64_t lost = 0);

  // Brings the indexes up to date. One that cannot be is removed, since readers can do without.
  void FlushIndexes();

  std::vector<uint64_t> Sizes() const;
  uint64_t stream_bytes() const { return stream_bytes_; }
  uint64_t index_bytes() const { return index_bytes_; }

 private:
  struct Stream {
    std::string path;
    ScopedFd fd;
    uint64_t size = 0;
    uint64_t last_time = 0;
    uint64_t sequence = 0;
    uint64_t discarded = 0;
    uint64_t last_use = 0;
    std::string unwritten_index;
    uint64_t index_size = 0;
    bool index_failed = false;
    WriteBehind write_behind;
  };

  Result<ScopedFd> OpenMakingRoom(const std::string& path, int flags);
  bool CloseLeastUsed();
  void FlushIndex(uint32_t stream);

  std::string folder_;
  Uuid uuid_;
  std::vector<Stream> streams_;
  std::vector<uint32_t> open_;
  uint64_t uses_ = 0;
  uint64_t stream_bytes_ = 0;
  uint64_t index_bytes_ = 0;
};

}  // namespace weft::ctf
