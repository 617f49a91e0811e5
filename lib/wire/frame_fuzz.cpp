// The frames that are found do not depend on how the bytes arrive, and a message that decodes
// survives being encoded again.
#include <cstdlib>

#include "wire/compression.h"
#include "wire/messages.h"

namespace weft::wire {
namespace {

constexpr size_t kLimit = 1 << 16;

std::string Transcript(Bytes bytes, size_t step) {
  std::string transcript;
  FrameReader::OnFrame on_frame = [&](const Frame& frame) -> Result<> {
    WEFT_TRY_VALUE(message, DecodeMessage(frame));
    const std::string again = EncodeFrame(message);
    if (EncodeFrame(DecodeMessage({ctf::TextBytes(again)}).value()) != again) std::abort();
    transcript += again;
    const auto* compressed = std::get_if<Compressed>(&message);
    return compressed != nullptr ? ExpandFrames(compressed->frames, kLimit, on_frame) : Result<>();
  };
  FrameReader reader(kLimit);
  while (!bytes.empty()) {
    const Bytes part = bytes.first(std::min(step, bytes.size()));
    if (const Result<> taken = reader.Take(part, on_frame); !taken) {
      return transcript + taken.error().message;
    }
    if (reader.held_bytes() > kFrameHeaderSize + kLimit) std::abort();
    bytes = bytes.subspan(part.size());
  }
  return transcript;
}

}  // namespace
}  // namespace weft::wire

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weft::wire;
  const weft::Bytes bytes(data, size);
  static_cast<void>(CheckGreeting(bytes.first(std::min(size, kGreetingSize)), Port::kData, "it"));
  if (Transcript(bytes, size) != Transcript(bytes, 1 + size % 13)) std::abort();
  return 0;
}
