// A slot's range of the memfd.
//
//   | RingHeader for each ring | SubBufferEntry table for each ring | plans | data of each ring |
//
// Rings below `cpu_rings` belong to one CPU each, and are changed only in restartable sequences.
// The others are held under `lock` for one event at a time. A ring's data is a power of two of
// sub-buffers. Its position only grows; the sub-buffer that it lies in is its *generation*.
//
// Writers change `commit` and `gate`, each with one store. The consumer changes `consumed`.
#pragma once

#include <cstdint>

#include "abi/control.h"

namespace weft::abi {

inline constexpr uint32_t kMinSubBufferShift = 13;
// With this, an append changes only the low half of `commit`, which any CPU can store at once.
inline constexpr uint32_t kMaxSubBufferShift = 18;
inline constexpr uint32_t kMaxSubBufferCount = 1U << 14;
inline constexpr uint32_t kMaxRings = 1U << 14;

inline constexpr uint32_t kCountBits = 14;
inline constexpr uint64_t kGateEpochMask = 0x7fff;
inline constexpr uint64_t kGateClosed = 0x8000;
inline constexpr uint32_t kGateLostShift = 16;

struct RingHeader {
  uint64_t commit;  // position << kCountBits | records in this generation
  // lost << kGateLostShift | kGateClosed | epoch. A loss closes the gate until the next generation,
  // so that every gap lies between two sub-buffers.
  uint64_t gate;
  uint32_t lock;          // 0, or its holder's thread id.
  uint32_t gave_up;       // `consumed` + 1 at the last timeout: nobody waits again until it moves.
  uint64_t lock_gave_up;  // The same for `lock`: `commit` + 1.
  uint8_t writer_padding[96];
  uint32_t consumed;  // Generations before this one may be reused. A futex.
  uint32_t waiting;   // A writer sleeps on `consumed`.
  uint8_t consumer_padding[120];
};
static_assert(sizeof(RingHeader) == 256);

// Written before its generation is committed. The table has two for each sub-buffer, so that this
// never touches the entry of a generation that is still whole.
struct SubBufferEntry {
  uint64_t records_before;
  uint64_t lost_before;
  uint64_t previous_size;  // Bytes in the generation before.
};

// Where the parts of a range are.
struct RangeLayout {
  uint64_t tables = 0;
  uint64_t table_stride = 0;
  uint64_t plans = 0;
  uint64_t data = 0;
  uint64_t data_stride = 0;
  uint64_t size = 0;  // Whole pages of any size. 0 if the configuration is not valid.
};

constexpr RangeLayout LayOut(const SlotConfig& config) {
  const uint32_t count = config.sub_buffer_count;
  if (config.cpu_rings > kMaxRings || config.locked_rings > kMaxRings || config.locked_rings == 0 ||
      config.sub_buffer_shift < kMinSubBufferShift ||
      config.sub_buffer_shift > kMaxSubBufferShift || count < 2 || count > kMaxSubBufferCount ||
      (count & (count - 1)) != 0) {
    return {};
  }
  const uint64_t rings = config.cpu_rings + config.locked_rings;
  RangeLayout layout;
  layout.tables = rings * sizeof(RingHeader);
  layout.table_stride = 2 * uint64_t{count} * sizeof(SubBufferEntry);
  layout.plans = RoundUpToPage(layout.tables + rings * layout.table_stride);
  layout.data = RoundUpToPage(layout.plans + config.plans_size);
  layout.data_stride = uint64_t{count} << config.sub_buffer_shift;
  layout.size =
      (layout.data + rings * layout.data_stride + kMaxPageSize - 1) & -uint64_t{kMaxPageSize};
  return layout;
}

}  // namespace weft::abi
