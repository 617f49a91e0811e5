// Finds the frames in a stream of untrusted bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "base/bytes.h"
#include "base/result.h"

namespace weft::wire {

// 4 bytes of the payload's size, 1 of type, 1 of flags and 2 of zero.
inline constexpr size_t kFrameHeaderSize = 8;
// A declaration that is made again, for a relay that has forgotten it. It has no number.
inline constexpr uint8_t kRepeated = 1;

struct Frame {
  Bytes bytes;

  uint8_t type() const { return bytes[4]; }
  uint8_t flags() const { return bytes[5]; }
  Bytes payload() const { return bytes.subspan(kFrameHeaderSize); }
};

inline size_t FrameSizeUnchecked(const uint8_t* header) {
  return kFrameHeaderSize + LoadUnchecked<uint32_t>(header);
}

// Its code is EMSGSIZE.
tl::unexpected<Error> TooLarge(std::string_view what, uint64_t size, uint64_t limit);

// Holds memory only while it has a part of a frame.
class FrameReader {
 public:
  using OnFrame = std::function<Result<>(const Frame&)>;

  explicit FrameReader(size_t max_payload) : max_payload_(max_payload) {}
  void set_max_payload(size_t size) { max_payload_ = size; }

  // Where the rest of a begun frame can be read without a copy. Empty if there is none.
  std::span<uint8_t> Room() { return {partial_.get() + filled_, needed_ - filled_}; }
  // `bytes` may be at the start of Room. After an error, the stream is of no further use.
  Result<> Take(Bytes bytes, const OnFrame& on_frame);

  size_t held_bytes() const { return needed_; }

 private:
  Result<size_t> CheckHeader(const uint8_t* header) const;
  void Hold(Bytes start, size_t needed);

  size_t max_payload_;
  std::unique_ptr<uint8_t[]> partial_;
  size_t filled_ = 0;
  size_t needed_ = 0;
};

}  // namespace weft::wire
