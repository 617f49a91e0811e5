// A viewer's requests, and what a relay answers.
#include <cstdlib>

#include "wire/viewer_protocol.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weft::wire::viewer;
  const weft::Bytes bytes(data, size);
  weft::Bytes rest = bytes;
  while (const std::optional<Request> request = TakeRequest(rest).value_or(std::nullopt)) {
    const std::string again = EncodeRequest(*request);
    weft::Bytes view(reinterpret_cast<const uint8_t*>(again.data()), again.size());
    if (TakeRequest(view).value() != request || !view.empty()) std::abort();
  }
  if (MetadataText(bytes).value_or("").size() > size) std::abort();
  if (size >= Index::kSize) DecodeIndexUnchecked(bytes.last(Index::kSize));
  if (size >= SessionRecord::kSize) DecodeSessionUnchecked(bytes.last(SessionRecord::kSize));
  if (size >= StreamRecord::kSize) DecodeStreamUnchecked(bytes.last(StreamRecord::kSize));
  return 0;
}
