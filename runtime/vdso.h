// What the kernel's own library tells.
#pragma once

#include <cstdint>

namespace weft::runtime {

// Null if there is none of that name.
void* FindVdsoSymbol(const char* name);
// As LINUX_VERSION_CODE has it, or 0.
uint32_t KernelVersion();

}  // namespace weft::runtime
