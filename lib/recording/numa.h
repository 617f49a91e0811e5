#pragma once

#include <cstdint>

#include "base/mapping.h"

namespace weft::recording {

// Has the pages of each of `cpu_count` rings, which lie `stride` apart from the start of `rings`,
// come from its CPU's node, whoever touches them first. That stays with the shared file.
void PlaceRingsOnNodes(const Mapping& rings, uint32_t cpu_count, uint64_t stride);

}  // namespace weft::recording
