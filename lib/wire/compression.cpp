#include "wire/compression.h"

#include <zstd.h>

#include <vector>

#include "wire/messages.h"

namespace weft::wire {
namespace {

constexpr int kLevel = 1;

}  // namespace

std::string CompressFrames(Bytes frames) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> kContext(
      ZSTD_createCCtx(), ZSTD_freeCCtx);
  thread_local std::vector<uint8_t> room;
  room.resize(std::max(room.size(), frames.size()));
  const size_t size = ZSTD_compressCCtx(kContext.get(), room.data(), frames.size(), frames.data(),
                                        frames.size(), kLevel);
  if (ZSTD_isError(size) != 0 || size + 2 * kFrameHeaderSize > frames.size()) {
    return {frames.begin(), frames.end()};
  }
  return EncodeFrame(Compressed{Bytes(room).first(size)});
}

Result<> ExpandFrames(Bytes compressed, size_t limit, const FrameReader::OnFrame& on_frame) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> kContext(
      ZSTD_createDCtx(), ZSTD_freeDCtx);
  thread_local std::vector<uint8_t> room;
  const uint64_t size = ZSTD_getFrameContentSize(compressed.data(), compressed.size());
  if (size >= ZSTD_CONTENTSIZE_ERROR) return Fail("a compressed message does not give its size");
  if (size > limit) return TooLarge("a compressed message", size, limit);
  room.resize(std::max<size_t>(room.size(), size));
  const size_t expanded =
      ZSTD_decompressDCtx(kContext.get(), room.data(), size, compressed.data(), compressed.size());
  if (expanded != size) return Fail("a compressed message is damaged");
  FrameReader reader(limit);
  WEFT_TRY(reader.Take(Bytes(room).first(size), [&](const Frame& frame) -> Result<> {
    if (!IsStep(frame.type())) return Fail("a compressed message holds more than steps");
    return on_frame(frame);
  }));
  if (reader.held_bytes() > 0) return Fail("a compressed message ends inside a frame");
  return {};
}

}  // namespace weft::wire
