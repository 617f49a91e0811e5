// Stimulus ports. The address of a store chooses the kind of packet, and its width the size.
#pragma once

#include <cstdint>

namespace weft::stm {

// All that differs from one kind of hardware to the next.
struct PortLayout {
  uint32_t channel_size;
  uint32_t first_word;  // Data, marked and with a timestamp.
  uint32_t later_word;  // Data alone.
};

inline constexpr PortLayout kCoreSightGuaranteed{256, 0x00, 0x18};
inline constexpr PortLayout kCoreSightInvariant{256, 0x80, 0x98};
inline constexpr PortLayout kTraceHub{64, 0x18, 0x00};

// A record is built over bytes of other types.
using Word [[gnu::may_alias]] = uint32_t;

// Never 64 bits at once: an STM of 32 splits that store, and marks both halves.
template <typename Store>
[[gnu::always_inline]] inline void StoreRecord(const PortLayout& layout, uintptr_t channel,
                                               const Word* words, uint32_t count, Store store) {
  store(channel + layout.first_word, words[0]);
#ifdef __clang__
#pragma clang loop unroll(disable)
#endif
  for (uint32_t i = 1; i < count; ++i) store(channel + layout.later_word, words[i]);
}

}  // namespace weft::stm
