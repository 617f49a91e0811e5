// The stream files of one chunk and their indexes, with a bounded number of descriptors.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "base/scoped_fd.h"
#include "ctf/lineage.h"
#include "ctf/packet_format.h"
#include "ctf/write_behind.h"

namespace weft::ctf {

// Writes `first` and `second` at `offset`, the end of the file, in one system call if it can. On
// failure the file is cut back to `offset`.
Result<> AppendWhole(int fd, uint64_t offset, Bytes first, Bytes second, const std::string& path);

struct StreamState {
  std::string name;
  StreamCounters first;  // As the chunk got it.
  StreamCounters now;
  uint64_t file_size = 0;
  uint64_t file_count = 0;
  uint64_t files_begun = 0;
  std::deque<StoredFile> files;  // The oldest first.
  StoredFile removed;            // The sum of those that a limit has removed.

  auto Members() {
    return std::tie(name, first, now, file_size, file_count, files_begun, files, removed);
  }
};

class StreamFiles {
 public:
  StreamFiles(std::string folder, Lineage& lineage)
      : folder_(std::move(folder)), lineage_(lineage) {}
  StreamFiles(const StreamFiles&) = delete;
  StreamFiles& operator=(const StreamFiles&) = delete;
  ~StreamFiles() { CloseDescriptors(); }

  // Adds a stream for packets from `time` on. Its file is created with its first packet.
  uint32_t Add(uint32_t channel, StreamUse use, uint64_t time);
  // Adds the streams of a writer that died, and takes from the folder what that wrote after them.
  Result<> Restore(std::vector<StreamState> states);
  // For the next chunk. With `unused`, as if nothing had been written.
  void ReturnStreams(bool unused);

  uint32_t count() const { return streams_.size(); }
  const StreamState& operator[](uint32_t stream) const { return streams_[stream]; }
  uint64_t LastTime(uint32_t stream) const { return streams_[stream].now.last_time; }

  // The caller sets the head's process, pid, cpu, count and times; it starts no earlier than
  // LastTime. After a failure the file still ends with a whole packet.
  Result<> Append(uint32_t stream, PacketHead head, Bytes body, uint64_t lost = 0);

  // Brings the indexes up to date. One that cannot be is removed, since readers can do without.
  void FlushIndexes();
  void CloseDescriptors();

  uint64_t written_bytes() const { return written_bytes_; }
  uint64_t removed_bytes() const { return removed_bytes_; }

 private:
  struct Stream : StreamState {
    std::string path;  // Of the last file.
    ScopedFd fd;
    uint64_t last_use = 0;
    std::string unwritten_index;
    uint64_t index_size = 0;
    bool index_failed = false;
    WriteBehind write_behind;

    void Close() {
      write_behind.Release(fd.get());
      fd.Close();
    }
  };

  std::string NewName(uint32_t channel) const;
  void BeginFile(uint32_t stream);
  void RemoveOldest(Stream& stream);
  Result<> RestoreFiles(Stream& stream);
  Result<ScopedFd> OpenMakingRoom(const std::string& path, int flags);
  bool CloseLeastUsed();
  void FlushIndex(uint32_t stream);

  std::string folder_;
  Lineage& lineage_;
  std::vector<Stream> streams_;
  std::vector<uint32_t> open_;
  uint64_t uses_ = 0;
  uint64_t written_bytes_ = 0;
  uint64_t removed_bytes_ = 0;
};

}  // namespace weft::ctf
