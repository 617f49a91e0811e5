#include "selftest/checking_sink.h"

#include <algorithm>

#include "schema/event_layout.h"

namespace weft::stm {

Result<> CheckingSink::WritePacket(const Packet& packet) {
  constexpr size_t kFieldsSize = 20;
  totals_.events += packet.event_count;
  const uint8_t* at = packet.content.data();
  const uint8_t* const end = at + packet.content.size();
  uint64_t time = packet.begin_time;
  for (uint32_t left = packet.event_count; left > 0; --left, at += kFieldsSize) {
    const bool is_long = end - at >= 2 && LoadUnchecked<uint16_t>(at) == kExtendedEventId;
    const size_t header_size = is_long ? kLongEventHeaderSize : kShortEventHeaderSize;
    if (static_cast<size_t>(end - at) < header_size + kFieldsSize) {
      wrong_ += left;
      break;
    }
    time = is_long ? LoadUnchecked<uint64_t>(at + 6)
                   : time + (LoadUnchecked<uint32_t>(at + 2) - static_cast<uint32_t>(time));
    at += header_size;
    const auto tid = LoadUnchecked<uint32_t>(at);
    const auto index = LoadUnchecked<uint32_t>(at + 4);
    const auto before = LoadUnchecked<uint64_t>(at + 12);
    if (tid != LoadUnchecked<uint32_t>(at - 8) ||
        LoadUnchecked<uint32_t>(at + 8) !=
            (tid + index + static_cast<uint32_t>(before)) * 2654435761U) {
      ++wrong_;
      continue;
    }
    threads_[tid].emplace(time, index);
    lags_.push_back(std::max(time, before) - std::min(time, before));
  }
  return {};
}

Result<> CheckingSink::WriteGap(const Gap& gap) {
  totals_.lost += gap.lost;
  return {};
}

Result<> CheckingSink::Close(uint64_t /*time*/) {
  for (const auto& [tid, events] : threads_) {
    uint32_t last = 0;
    for (const auto& [time, index] : events) {
      if (index != 0 && index <= std::exchange(last, index)) ++wrong_;
    }
  }
  return {};
}

uint64_t CheckingSink::MedianLag() {
  std::ranges::sort(lags_);
  return lags_.empty() ? 0 : lags_[lags_.size() / 2];
}

}  // namespace weft::stm
