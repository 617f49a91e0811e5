#include "ctf/stream_cursor.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/file.h"

namespace weft::ctf {
namespace {

class IndexFile {
 public:
  explicit IndexFile(const std::string& path) : fd_(open(path.c_str(), kFlags)) {
    struct stat status{};
    if (fd_ && fstat(fd_.get(), &status) == 0 &&
        static_cast<uint64_t>(status.st_size) > kIndexHeader.size()) {
      count_ = (status.st_size - kIndexHeader.size()) / sizeof(IndexEntry);
    }
  }

  uint64_t count() const { return count_; }

  // Zeros for what cannot be read.
  std::vector<IndexEntry> Read(uint64_t first, size_t count) const {
    std::vector<uint8_t> bytes(count * sizeof(IndexEntry));
    std::vector<IndexEntry> entries(count);
    const auto offset = static_cast<off_t>(kIndexHeader.size() + first * sizeof(IndexEntry));
    if (pread(fd_.get(), bytes.data(), bytes.size(), offset) < 0) return entries;
    for (size_t i = 0; i < count; ++i) {
      entries[i] = DecodeIndexEntryUnchecked(&bytes[i * sizeof(IndexEntry)]);
    }
    return entries;
  }

 private:
  static constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;

  ScopedFd fd_;
  uint64_t count_ = 0;
};

}  // namespace

std::string Damage::Message() const {
  return fmt::format("{}, offset {}: {}", path, offset, cause);
}

void StreamCursor::Seek(uint64_t time) {
  const IndexFile index(file_->index_path);
  uint64_t low = 0;
  for (uint64_t high = index.count(); low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    if (index.Read(middle, 1)[0].end_time < time) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == 0) return;
  const std::optional<PacketAt> passed = HeadAt(index.Read(low - 1, 1)[0].offset);
  if (!passed || passed->head.end_time >= time ||
      passed->offset + passed->head.size() > file_->size) {
    return;
  }
  ResumeAfter(*passed);
}

void StreamCursor::ResumeAfter(const PacketAt& packet) {
  offset_ = std::min(file_->size, packet.offset + packet.head.size());
  last_time_ = packet.head.end_time;
  next_sequence_ = packet.head.sequence + 1;
}

std::vector<PacketAt> StreamCursor::IndexedGaps() {
  constexpr uint64_t kEntriesAtOnce = 4096;
  std::vector<PacketAt> gaps;
  const IndexFile index(file_->index_path);
  for (uint64_t first = 0; first < index.count(); first += kEntriesAtOnce) {
    for (const IndexEntry& entry :
         index.Read(first, std::min(kEntriesAtOnce, index.count() - first))) {
      if (entry.packet_bits == entry.content_bits) continue;
      const std::optional<PacketAt> packet = HeadAt(entry.offset);
      if (packet && packet->head.is_gap() &&
          (gaps.empty() || packet->offset > gaps.back().offset)) {
        gaps.push_back(*packet);
      }
    }
  }
  return gaps;
}

std::optional<PacketAt> StreamCursor::Next() {
  if (ended_) return std::nullopt;
  const uint64_t left = file_->size - offset_;
  std::optional<PacketAt> packet = HeadAt(offset_);
  if (packet && packet->head.begin_time < last_time_) packet.reset();
  if (!packet && left >= sizeof(PacketHead)) {
    const std::string cause = error_.empty() ? "a packet's header is damaged" : error_;
    packet = FindHeadAfter(offset_);
    const uint64_t passed = (packet ? packet->offset : file_->size) - offset_;
    Report(offset_, fmt::format("{}; {} bytes are skipped", cause, passed),
           packet ? packet->head.begin_time : UINT64_MAX);
    next_sequence_.reset();
    ended_ = !packet;
    if (ended_) return std::nullopt;
    offset_ = packet->offset;
  }
  if (!packet || packet->head.size() > file_->size - offset_) {
    ended_ = true;
    if (left > 0 && !file_->is_growing) {
      Report(offset_, "the file ends inside a packet", UINT64_MAX,
             packet ? packet->head.event_count : 0);
    } else if (file_->written_size > file_->size) {
      Report(offset_, fmt::format("{} bytes are missing", *file_->written_size - file_->size),
             UINT64_MAX);
    }
    return std::nullopt;
  }
  if (next_sequence_ && packet->head.sequence != *next_sequence_) {
    Report(offset_, "packets are missing", packet->head.begin_time);
  }
  next_sequence_ = packet->head.sequence + 1;
  last_time_ = packet->head.end_time;
  offset_ += packet->head.size();
  return packet;
}

bool StreamCursor::ReadBody(const PacketAt& packet, uint8_t* to) {
  const size_t size = packet.head.size() - sizeof(PacketHead);
  if (ReadAt(packet.offset + sizeof(PacketHead), to, size) &&
      Checksum({to, size}) == packet.head.body_checksum) {
    return true;
  }
  ReportPacket(packet, packet.offset, packet.head.begin_time,
               fmt::format("{}; its {} events are skipped",
                           error_.empty() ? "a packet does not match its checksum" : error_,
                           packet.head.event_count));
  return false;
}

std::optional<GapTrailer> StreamCursor::ReadGap(const PacketAt& packet) {
  uint8_t bytes[sizeof(GapTrailer)];
  if (!ReadBody(packet, bytes)) return std::nullopt;
  return LoadUnchecked<GapTrailer>(bytes);
}

void StreamCursor::ReportPacket(const PacketAt& packet, uint64_t offset, uint64_t time,
                                std::string cause) {
  on_damage_(
      {file_->path, offset, is_removed_ ? "" : std::move(cause)},
      {packet.head.process, packet.head.cpu, time, packet.head.end_time, packet.head.event_count});
}

void StreamCursor::Report(uint64_t offset, std::string cause, uint64_t until, uint64_t lost) {
  on_damage_({file_->path, offset, is_removed_ ? "" : std::move(cause)},
             {kAnyProcess, kUnknownCpu, last_time_, until, lost});
}

void StreamCursor::Open() {
  fd_ = ScopedFd(open(file_->path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file_->first_checksum || (!fd_ && errno != ENOENT)) return;
  PacketHead head;
  is_removed_ = !fd_ || pread(fd_.get(), &head, sizeof head, 0) != sizeof head ||
                head.head_checksum != *file_->first_checksum;
  if (is_removed_) fd_.Close();
}

bool StreamCursor::ReadAt(uint64_t offset, void* to, size_t size) {
  error_.clear();
  if (!fd_) Open();
  for (size_t done = 0; done < size;) {
    const ssize_t count = !fd_ ? -1
                               : pread(fd_.get(), static_cast<uint8_t*>(to) + done, size - done,
                                       static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      error_ = count < 0 ? std::strerror(errno) : "the file shrank while it was read";
      return false;
    }
    done += count;
  }
  return true;
}

std::optional<PacketAt> StreamCursor::HeadAt(uint64_t offset) {
  PacketAt packet{.offset = offset};
  if (offset > file_->size || file_->size - offset < sizeof(PacketHead) ||
      !ReadAt(offset, &packet.head, sizeof packet.head) || !IsSound(packet.head)) {
    return std::nullopt;
  }
  if (packet.head.uuid != file_->uuid || packet.head.stream != file_->number) {
    error_ = "a packet is from another trace or stream";
    return std::nullopt;
  }
  return packet;
}

std::optional<PacketAt> StreamCursor::FindHeadAfter(uint64_t offset) {
  const std::string_view magic(reinterpret_cast<const char*>(&kPacketMagic), sizeof kPacketMagic);
  std::string window;
  for (uint64_t start = offset + 1; start + sizeof(PacketHead) <= file_->size;
       start += window.size() - magic.size() + 1) {
    window.resize(std::min<uint64_t>(64 << 10, file_->size - start));
    if (!ReadAt(start, window.data(), window.size())) {
      if (!fd_) break;
      continue;
    }
    for (size_t at = window.find(magic); at != std::string::npos; at = window.find(magic, at + 1)) {
      std::optional<PacketAt> packet = HeadAt(start + at);
      if (packet && packet->head.begin_time >= last_time_) return packet;
    }
  }
  return std::nullopt;
}

}  // namespace weft::ctf
