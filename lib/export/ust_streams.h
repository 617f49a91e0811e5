// The data files of an LTTng-UST trace.
//
// Events must be in time order within a stream, but some are known late: the end of a call that was
// left by longjmp, or the start of one that --filter takes for its result. So events are sorted in
// batches, and those that are older than a written batch go to the next stream. Readers merge them.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "export/staged_output.h"

namespace weft::exporting {

// Declares the header and the context of the packets below.
extern const std::string_view kUstPacketHeader;
extern const std::string_view kUstPacketContext;

class UstStreams {
 public:
  explicit UstStreams(std::string folder, size_t batch_bytes = size_t{8} << 20)
      : folder_(std::move(folder)), batch_bytes_(batch_bytes) {}

  // `order` settles ties in time.
  void Add(uint64_t time, uint64_t order, std::string_view event);
  // In order of `begin`.
  void AddLoss(uint64_t begin, uint64_t end, uint64_t lost);

  bool failed() const { return !status_; }
  // Returns the size of the files.
  Result<uint64_t> Close();

 private:
  struct Pending {
    uint64_t time;
    uint64_t order;
    uint32_t offset;
    uint32_t size;
  };

  struct Stream {
    std::optional<StagedFile> file;
    uint64_t id = 0;
    uint64_t packets = 0;
    uint64_t written_until = 0;
    uint64_t lost = 0;
    std::vector<Pending> pending;
    std::string bytes;
  };

  void WriteBatch(Stream& stream);
  void WritePacket(Stream& stream, uint64_t begin, uint64_t end, std::string_view content);

  std::string folder_;
  size_t batch_bytes_;
  std::deque<Stream> streams_;
  Stream losses_;  // Empty packets, whose counts of discarded events rise across each gap.
  uint64_t files_ = 0;
  Result<> status_;
};

}  // namespace weft::exporting
