// A record in a ring: where and when, then the header and the payload, written front to back.
#pragma once

#include <cstdint>

namespace weft::abi {

struct RecordPrefix {
  uint64_t time;
  uint32_t tid;
  uint32_t frame;  // Bits 3 to 34 of the address of the return address.
  // Bits 0-7: the payload's length in 32-bit words, or 255. 8-11: a sequence number, for transports
  // that lose records without counting them. 12-43: the probe's id. 44-63: the length again.
  // The low half can stand alone unless its length is 255; a ring always has both.
  uint64_t header;
};
static_assert(sizeof(RecordPrefix) == 24);

inline constexpr uint32_t kMaxRecordSize = 32768;

constexpr uint64_t RecordHeader(uint32_t id, uint32_t payload_size) {
  const uint64_t words = payload_size / 4;
  return words << 44 | uint64_t{id} << 12 | (words < 255 ? words : 255);
}
constexpr uint32_t RecordId(uint64_t header) { return static_cast<uint32_t>(header >> 12); }
constexpr uint32_t RecordPayloadSize(uint64_t header) { return (header >> 44) * 4; }

}  // namespace weft::abi
