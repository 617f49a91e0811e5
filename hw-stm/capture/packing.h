// Which bytes of a probe's words are sent. It follows from the descriptors alone, so that the
// recorder and the converter agree without having met.
#pragma once

#include <optional>

#include "base/bytes.h"
#include "probes/probe_table.h"

namespace weft::stm {

// As abi::stm::Area::packings has it.
uint32_t PackingOf(const probes::ProbeTable& table, const probes::ProbeRef& probe);

struct PayloadShape {
  uint32_t packing = 0;
  uint32_t contexts_size = 0;
  uint32_t word_count = 0;
  uint32_t step_count = 0;
};

inline constexpr size_t kMaxUnpackedSize = 8 << 10;

// Gives a payload the form that it has in a ring, in kMaxUnpackedSize bytes at `out`. Returns its
// size, or nothing if it is not one of that shape. 8 bytes past `packed` must be readable.
std::optional<size_t> Unpack(const PayloadShape& shape, Bytes packed, uint8_t* out);

}  // namespace weft::stm
