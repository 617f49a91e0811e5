// Walks the packets of one stream file, stepping over whatever is damaged.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/scoped_fd.h"
#include "ctf/packet_format.h"

namespace weft::ctf {

struct Damage {
  std::string path;
  uint64_t offset = 0;
  std::string cause;

  std::string Message() const;
  auto operator<=>(const Damage&) const = default;
};

struct StreamFile {
  std::string name;
  std::string path;
  std::string index_path;
  Uuid uuid{};
  uint64_t number = 0;
  uint64_t size = 0;                     // When the trace was opened.
  std::optional<uint64_t> written_size;  // If the trace was closed.
  bool is_growing = false;               // A recorder is still at work on it.
  std::optional<uint64_t> first_sequence = 0;
  uint64_t first_discarded = 0;
  // Its first packet's, if a limit may remove the file or give its name to a newer one.
  std::optional<uint64_t> first_checksum;
};

struct PacketAt {
  uint64_t offset = 0;
  PacketHead head;
};

class StreamCursor {
 public:
  // With each damage comes the time in which events may be missing. Its end may be UINT64_MAX, and
  // its count is 0 if that is unknown. One without a cause is a file that a limit has just removed.
  using OnDamage = std::function<void(const Damage&, const Gap&)>;

  StreamCursor(const StreamFile& file, OnDamage on_damage)
      : file_(&file), on_damage_(std::move(on_damage)), next_sequence_(file.first_sequence) {}

  // Uses the index to pass packets that end before `time`. The index has no checksum, so it is
  // only a hint: a wrong one passes fewer.
  void Seek(uint64_t time);

  // Goes on after a packet that an earlier cursor on this file has returned.
  void ResumeAfter(const PacketAt& packet);

  // The next packet whose head is sound.
  std::optional<PacketAt> Next();

  // Reads what follows the head into `to`, which has room, and checks it.
  bool ReadBody(const PacketAt& packet, uint8_t* to);
  std::optional<GapTrailer> ReadGap(const PacketAt& packet);

  // The packets of gaps, as far as the index knows.
  std::vector<PacketAt> IndexedGaps();

  // Reports that a packet's events, from `time` on, cannot be read.
  void ReportPacket(const PacketAt& packet, uint64_t offset, uint64_t time, std::string cause);

  // Gives the descriptor back. It is opened again when needed.
  void Rest() { fd_.Close(); }

 private:
  void Open();
  // On failure, sets `error_`.
  bool ReadAt(uint64_t offset, void* to, size_t size);
  std::optional<PacketAt> HeadAt(uint64_t offset);
  std::optional<PacketAt> FindHeadAfter(uint64_t offset);
  void Report(uint64_t offset, std::string cause, uint64_t until, uint64_t lost = 0);

  const StreamFile* file_;
  OnDamage on_damage_;
  ScopedFd fd_;
  std::string error_;
  uint64_t offset_ = 0;
  uint64_t last_time_ = 0;
  std::optional<uint64_t> next_sequence_;  // Unknown after damage.
  bool ended_ = false;
  bool is_removed_ = false;
};

}  // namespace weft::ctf
