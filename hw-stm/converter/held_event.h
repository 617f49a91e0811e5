#pragma once

#include "converter/timeline.h"

namespace weft::stm {

// An event that waits for a mark to vouch for it.
struct HeldEvent {
  Stamp stamp;
  uint64_t previous = 0;  // The ordinal of the last event before it that may be its thread's.
  uint64_t time = 0;
  uint32_t offset = 0;  // Of its header, in the block's words.
  uint32_t size = 0;    // In words.
  uint32_t sum = 0;     // Of the block, up to its end.
  bool follows_break = false;
  bool may_be_garbage = false;
  bool is_timed_by_order = false;
};

}  // namespace weft::stm
