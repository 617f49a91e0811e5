// The start of an encoded event, the same in packets on their way to a sink and on disk.
#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace weft {

inline constexpr uint16_t kExtendedEventId = 0xffff;
inline constexpr size_t kShortEventHeaderSize = 14;
inline constexpr size_t kLongEventHeaderSize = 22;

// Writes an event's header and returns its end. `previous_time` is that of the event before it in
// the packet; for the first, the packet's begin time.
inline uint8_t* WriteEventHeader(uint8_t* out, uint32_t class_id, uint64_t time,
                                 uint64_t previous_time, uint32_t tid, uint32_t frame) {
  if (class_id < kExtendedEventId && time - previous_time <= UINT32_MAX) [[likely]] {
    out = StoreUnchecked(out, static_cast<uint16_t>(class_id));
    out = StoreUnchecked(out, static_cast<uint32_t>(time));
  } else {
    out = StoreUnchecked(out, kExtendedEventId);
    out = StoreUnchecked(out, class_id);
    out = StoreUnchecked(out, time);
  }
  return StoreUnchecked(StoreUnchecked(out, tid), frame);
}

}  // namespace weft
