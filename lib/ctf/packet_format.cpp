#include "ctf/packet_format.h"

#include <endian.h>
#include <xxhash.h>

#include <bit>
#include <charconv>

namespace weft::ctf {
namespace {

using IndexWords = std::array<uint64_t, sizeof(IndexEntry) / 8>;

uint64_t HeadChecksum(PacketHead head) {
  head.head_checksum = 0;
  return Checksum(AsBytes(head));
}

}  // namespace

uint64_t Checksum(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

void SealPacket(PacketHead& head, Bytes body) {
  head.packet_bits = (sizeof head + body.size()) * 8;
  head.content_bits = head.event_count > 0 ? head.packet_bits : sizeof head * 8;
  head.body_checksum = Checksum(body);
  head.head_checksum = HeadChecksum(head);
}

bool IsSound(const PacketHead& head) {
  if (head.magic != kPacketMagic || head.head_checksum != HeadChecksum(head)) return false;
  if (head.begin_time > head.end_time || head.end_time > INT64_MAX) return false;
  if (head.event_count == 0) {
    return head.content_bits == sizeof head * 8 &&
           (!head.is_gap() || head.packet_bits == (sizeof head + sizeof(GapTrailer)) * 8);
  }
  return !head.is_gap() && head.packet_bits % 8 == 0 && head.size() > sizeof head &&
         head.content_size() <= kMaxPacketContent;
}

void AppendIndexEntry(std::string& out, uint64_t offset, const PacketHead& head) {
  auto words = std::bit_cast<IndexWords>(IndexEntry{offset, head.packet_bits, head.content_bits,
                                                    head.begin_time, head.end_time, head.discarded,
                                                    head.stream_class, head.stream, head.sequence});
  for (uint64_t& word : words) word = htobe64(word);
  out.append(reinterpret_cast<const char*>(words.data()), sizeof words);
}

IndexEntry DecodeIndexEntryUnchecked(const uint8_t* bytes) {
  auto words = LoadUnchecked<IndexWords>(bytes);
  for (uint64_t& word : words) word = be64toh(word);
  return std::bit_cast<IndexEntry>(words);
}

std::string StreamPath(const std::string& folder, uint64_t stream) {
  return fmt::format("{}/stream_{}", folder, stream);
}

std::string IndexPath(const std::string& folder, uint64_t stream) {
  return fmt::format("{}/{}/stream_{}.idx", folder, kIndexFolderName, stream);
}

std::optional<uint64_t> StreamNumber(std::string_view name, std::string_view suffix) {
  constexpr std::string_view kPrefix = "stream_";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  uint64_t number = 0;
  std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), number);
  if (name != fmt::format("{}{}{}", kPrefix, number, suffix)) return std::nullopt;
  return number;
}

}  // namespace weft::ctf
