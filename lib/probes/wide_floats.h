// Floats that CTF has no type for, from their bits.
#pragma once

#include <cstdint>

namespace weft::probes {

float HalfToFloat(uint16_t bits);
float BfloatToFloat(uint16_t bits);
double X87ToDouble(uint64_t low, uint16_t high);
double QuadToDouble(uint64_t low, uint64_t high);

}  // namespace weft::probes
