// A software model of CoreSight's STM: stores go in, and STPv2 comes out. It decodes addresses as
// the hardware does, and shares no table with the writer.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "base/result.h"

namespace weft::stm {

// What real hardware does now and then, on demand.
struct Faults {
  // From "drop=0.001,migrate,gray,stopped,seed=7".
  static Result<Faults> Parse(std::string_view text);

  double drop = 0;  // The chance that an invariant store finds the FIFO full, as may the next few.
  bool migrates = false;  // Any store may come under another master.
  bool is_gray = false;
  bool is_stopped = false;  // Every timestamp is 0.
  uint64_t seed = 1;
};

class Macrocell {
 public:
  static constexpr uint64_t kNanosPerTick = 20;

  explicit Macrocell(const Faults& faults = {}) : faults_(faults), random_(faults.seed) {}

  // Of 32 bits. `address` counts from the start of channel 0.
  void Store(uint8_t master, uint32_t address, uint32_t value, uint64_t ticks);
  // Some stores before the next have been lost.
  void Overflow() { has_overflowed_ = true; }

  size_t size() const { return bytes_.size(); }
  // The bytes so far. What follows starts with a sync.
  std::vector<uint8_t> Take();

 private:
  // `nibbles` has the first in its low bits.
  void Put(uint64_t nibbles, int count);
  void PutValue(uint64_t value, int nibbles);
  void PutTimestamp(uint64_t ticks);
  void Sync();
  void ReportOverflow();
  void Select(uint8_t master, uint16_t channel);

  Faults faults_;
  std::mt19937_64 random_;
  std::vector<uint8_t> bytes_;
  int half_ = -1;  // A nibble that waits for the rest of its byte.
  size_t next_sync_ = 0;
  bool has_overflowed_ = false;
  uint64_t dropping_ = 0;
  uint8_t master_shift_ = 0;
  uint8_t master_ = 0;
  uint16_t channel_ = 0;
  uint64_t timestamp_ = 0;
  bool knows_timestamp_ = false;
};

}  // namespace weft::stm
