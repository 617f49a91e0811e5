#include "model/formatter.h"

namespace weft::stm {

std::vector<uint8_t> Frame(Bytes bytes, uint8_t trace_id) {
  // So that a buffer which has wrapped can soon be attributed.
  constexpr size_t kFramesPerId = 16;
  constexpr uint8_t kPaddingId = 1;
  std::vector<uint8_t> frames((bytes.size() / 14 + 1) * 16);
  uint8_t* frame = frames.data();
  for (size_t in = 0, count = 0; in < bytes.size(); frame += 16, ++count) {
    for (int pair = 0; pair < 8; ++pair) {
      const bool has_odd = pair < 7;
      const size_t left = bytes.size() - in;
      if (pair == 0 && count % kFramesPerId == 0) {
        frame[0] = trace_id << 1 | 1;
      } else if (left >= (has_odd ? 2 : 1)) {
        frame[2 * pair] = bytes[in] & 0xfe;
        frame[15] |= (bytes[in++] & 1) << pair;
      } else {
        // The bit says that the next byte still belongs to the old id.
        frame[2 * pair] = kPaddingId;
        frame[15] |= left << pair;
      }
      if (has_odd && left > 0) frame[2 * pair + 1] = bytes[in++];
    }
  }
  frames.resize(frame - frames.data());
  return frames;
}

}  // namespace weft::stm
