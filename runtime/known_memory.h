// What can be read directly, because it is certain to be mapped: the thread's live stack, and the
// read-only segments of the probe's module and of the main program.
#pragma once

#include <cstdint>

#include "abi/module.h"

namespace weft::runtime {

void FindMainProgramMemory();
void FindReadOnlyRanges(const void* address_in_module, abi::Module::Range (&ranges)[2]);

// How many bytes from `address` on are known. `frame` is that of the probe's function.
uintptr_t KnownBytesAt(uintptr_t address, const abi::Module& module, uintptr_t frame,
                       bool may_check);

}  // namespace weft::runtime
