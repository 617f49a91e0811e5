// Puts a value's place together byte by byte.
#pragma once

#include "isa/isa.h"

namespace weft::functions {

// The place of the byte that is so many further on.
inline isa::Operand Advanced(isa::Operand place, uint32_t bytes) {
  if (place.in_memory) {
    place.offset += bytes;
  } else {
    place.first_byte += bytes;
  }
  return place;
}

// Says that the byte at `offset` is in `place`. Offsets must rise.
inline void AddByte(std::vector<isa::Piece>& pieces, uint32_t offset, const isa::Operand& place) {
  isa::Piece* last = pieces.empty() ? nullptr : &pieces.back();
  if (last != nullptr && last->offset + last->size == offset &&
      Advanced(last->from, last->size) == place) {
    ++last->size;
  } else {
    pieces.push_back({offset, 1, place});
  }
}

}  // namespace weft::functions
