// The software model's end of a store. Memory cannot stand in for a port, since stores to one
// address overwrite each other, so each goes into a FIFO along with its address.
#pragma once

#include "writer/ports.h"

#pragma GCC visibility push(hidden)
namespace weft::stm {

bool SendToModel(const runtime::SlotView& view, Ports& ports, uint32_t lane, const Word* words,
                 uint32_t count);

}  // namespace weft::stm
#pragma GCC visibility pop
