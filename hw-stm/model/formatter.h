// A model of the formatter in CoreSight's sinks, which wraps a source's bytes in frames of 16.
#pragma once

#include <vector>

#include "base/bytes.h"

namespace weft::stm {

inline constexpr uint8_t kModelTraceId = 0x10;

// Whole frames: the last is padded, as after a flush.
std::vector<uint8_t> Frame(Bytes bytes, uint8_t trace_id);

}  // namespace weft::stm
