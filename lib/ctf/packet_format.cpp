#include "ctf/packet_format.h"

#include <endian.h>
#include <xxhash.h>

#include <bit>
#include <charconv>

// The same hash with the widest vectors that the CPU has, where the library is built with it.
extern "C" [[gnu::weak]] XXH64_hash_t XXH3_64bits_dispatch(const void* input, size_t size);

namespace weft::ctf {
namespace {

using IndexWords = std::array<uint64_t, sizeof(IndexEntry) / 8>;

uint64_t HeadChecksum(PacketHead head) {
  head.head_checksum = 0;
  return Checksum(AsBytes(head));
}

}  // namespace

uint64_t Checksum(Bytes bytes) {
  return (XXH3_64bits_dispatch != nullptr ? XXH3_64bits_dispatch : XXH3_64bits)(bytes.data(),
                                                                                bytes.size());
}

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

std::string StreamPath(const std::string& folder, std::string_view name) {
  return fmt::format("{}/{}", folder, name);
}

std::string IndexPath(const std::string& folder, std::string_view name) {
  return fmt::format("{}/{}/{}.idx", folder, kIndexFolderName, name);
}

std::optional<std::pair<std::string_view, uint64_t>> SplitNumber(std::string_view name) {
  const size_t mark = name.rfind('_');
  if (mark == std::string_view::npos || mark == 0) return std::nullopt;
  uint64_t number = 0;
  std::from_chars(name.data() + mark + 1, name.data() + name.size(), number);
  if (name.substr(mark + 1) != std::to_string(number)) return std::nullopt;
  return std::pair(name.substr(0, mark), number);
}

}  // namespace weft::ctf
