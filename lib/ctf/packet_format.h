// The bytes of a stream file and of its index. docs/formats/trace.md describes them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "schema/event.h"

namespace weft::ctf {

using Uuid = std::array<uint8_t, 16>;

inline constexpr uint32_t kPacketMagic = 0xC1FC1FC1;

struct PacketHead {
  // CTF's packet header.
  uint32_t magic = kPacketMagic;
  Uuid uuid{};
  uint32_t stream_class = 0;
  uint64_t stream = 0;
  // Padding to other readers, since babeltrace2 warns of header fields that it does not know.
  uint64_t head_checksum = 0;  // Of this struct, with zero here.
  uint64_t body_checksum = 0;  // Of the rest of the packet.
  uint32_t process = kAnyProcess;
  uint32_t event_count = 0;
  uint64_t settled_time = 0;  // All events up to then were stored before this packet was.
  // CTF's packet context, aligned to 64 bytes.
  uint64_t begin_time = 0;
  uint64_t end_time = 0;
  uint64_t content_bits = 0;
  uint64_t packet_bits = 0;
  uint64_t sequence = 0;
  uint64_t discarded = 0;  // A running total for the stream.
  int32_t pid = 0;
  uint32_t cpu = kUnknownCpu;

  uint64_t size() const { return packet_bits / 8; }
  uint64_t content_size() const { return content_bits / 8 - sizeof(PacketHead); }
  bool is_gap() const { return packet_bits != content_bits; }
};
static_assert(sizeof(PacketHead) == 120);

// Follows the head of a gap's packet, as padding, which other readers pass over. The head's own
// times may be later, since a stream's times never go back.
struct GapTrailer {
  uint64_t begin_time = 0;
  uint64_t end_time = 0;
  uint64_t lost = 0;
};
static_assert(sizeof(GapTrailer) == 24);

uint64_t Checksum(Bytes bytes);

// Sets the sizes and the checksums. `body` is events or, with an event count of 0, a GapTrailer.
void SealPacket(PacketHead& head, Bytes body);

// Whether `head` is undamaged and its sizes are possible.
bool IsSound(const PacketHead& head);

struct IndexEntry {
  uint64_t offset = 0;
  uint64_t packet_bits = 0;
  uint64_t content_bits = 0;
  uint64_t begin_time = 0;
  uint64_t end_time = 0;
  uint64_t discarded = 0;
  uint64_t stream_class = 0;
  uint64_t stream = 0;
  uint64_t sequence = 0;
};
static_assert(sizeof(IndexEntry) == 72);

// Big-endian: the magic, version 1.1 and the size of an entry.
inline constexpr std::string_view kIndexHeader{"\xC1\xF1\xDC\xC1\0\0\0\1\0\0\0\1\0\0\0\x48", 16};

void AppendIndexEntry(std::string& out, uint64_t offset, const PacketHead& head);
IndexEntry DecodeIndexEntryUnchecked(const uint8_t* bytes);

// The files of a trace's folder.
inline constexpr std::string_view kMetadataName = "metadata";
inline constexpr std::string_view kIndexFolderName = "index";
inline constexpr std::string_view kReserveName = ".reserve";  // Also repair's scratch file.
inline constexpr std::string_view kScratchName = ".scratch";  // The next metadata file.
std::string StreamPath(const std::string& folder, std::string_view name);
std::string IndexPath(const std::string& folder, std::string_view name);
// STEM and N, if `name` is STEM_N, as that of every stream file is.
std::optional<std::pair<std::string_view, uint64_t>> SplitNumber(std::string_view name);

template <typename T>
Bytes AsBytes(const T& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

inline Bytes TextBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace weft::ctf
