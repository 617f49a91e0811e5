#include "wire/frame_reader.h"

#include <algorithm>
#include <cerrno>

#include "base/units.h"

namespace weft::wire {

tl::unexpected<Error> TooLarge(std::string_view what, uint64_t size, uint64_t limit) {
  return tl::unexpected(Error{
      fmt::format("{} of {} is over the limit of {}", what, FormatSize(size), FormatSize(limit)),
      EMSGSIZE});
}

Result<size_t> FrameReader::CheckHeader(const uint8_t* header) const {
  const size_t size = FrameSizeUnchecked(header);
  if (header[6] != 0 || header[7] != 0) return Fail("a frame's header is malformed");
  if (size - kFrameHeaderSize > max_payload_) {
    return TooLarge("a message", size - kFrameHeaderSize, max_payload_);
  }
  return size;
}

void FrameReader::Hold(Bytes start, size_t needed) {
  auto room = std::make_unique_for_overwrite<uint8_t[]>(needed);
  std::ranges::copy(start, room.get());
  partial_ = std::move(room);
  filled_ = start.size();
  needed_ = needed;
}

Result<> FrameReader::Take(Bytes bytes, const OnFrame& on_frame) {
  while (needed_ > 0) {
    const size_t count = std::min(bytes.size(), needed_ - filled_);
    if (bytes.data() != partial_.get() + filled_)
      std::copy_n(bytes.data(), count, &partial_[filled_]);
    filled_ += count;
    bytes = bytes.subspan(count);
    if (filled_ < needed_) return {};
    WEFT_TRY_VALUE(size, CheckHeader(partial_.get()));
    if (size > needed_) {
      Hold({partial_.get(), filled_}, size);
      if (bytes.empty()) return {};
      continue;
    }
    const std::unique_ptr<uint8_t[]> whole = std::move(partial_);
    filled_ = needed_ = 0;
    WEFT_TRY(on_frame({{whole.get(), size}}));
  }
  while (!bytes.empty()) {
    WEFT_TRY_VALUE(size, bytes.size() < kFrameHeaderSize ? Result<size_t>(kFrameHeaderSize)
                                                         : CheckHeader(bytes.data()));
    if (size > bytes.size()) {
      Hold(bytes, size);
      break;
    }
    WEFT_TRY(on_frame({bytes.first(size)}));
    bytes = bytes.subspan(size);
  }
  return {};
}

}  // namespace weft::wire
