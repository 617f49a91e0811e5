#pragma once

#include <cstdint>

#include "abi/ring_layout.h"

namespace weft::ring {

// One ring. The geometry is a private copy, so no value in shared memory can lead out of bounds.
struct Ring {
  abi::RingHeader* header;
  abi::SubBufferEntry* table;
  uint8_t* data;
  uint32_t shift;
  uint32_t sub_buffer_count;
  uint32_t epoch;
  bool overwrite;

  [[gnu::always_inline]] static Ring At(uint8_t* range, const abi::SlotConfig& config,
                                        const abi::RangeLayout& layout, uint32_t index,
                                        uint32_t epoch) {
    return {
        reinterpret_cast<abi::RingHeader*>(range) + index,
        reinterpret_cast<abi::SubBufferEntry*>(range + layout.tables + index * layout.table_stride),
        range + layout.data + index * layout.data_stride,
        config.sub_buffer_shift,
        config.sub_buffer_count,
        epoch,
        config.policy == abi::FullPolicy::kOverwrite};
  }

  // A generation is never filled to its last byte, so that an append cannot carry into the next.
  uint32_t Capacity() const { return (1U << shift) - 1; }
  uint32_t Generation(uint64_t commit) const { return commit >> abi::kCountBits >> shift; }
  uint32_t Offset(uint64_t commit) const { return (commit >> abi::kCountBits) & Capacity() & ~7U; }
  static uint32_t Count(uint64_t commit) { return commit & ((1U << abi::kCountBits) - 1); }

  abi::SubBufferEntry& Entry(uint32_t generation) const {
    return table[generation & (2 * sub_buffer_count - 1)];
  }
  uint8_t* SubBuffer(uint32_t generation) const {
    return data + (uint64_t{generation & (sub_buffer_count - 1)} << shift);
  }
};

}  // namespace weft::ring
