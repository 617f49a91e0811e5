#pragma once

#include "isa/isa.h"

namespace weft::isa {

// As in the kernel's pt_regs, which starts with x0 to x30.
enum : Register { kResultAddress = 8, kLink = 30, kSp = 31, kPc = 32 };

inline constexpr Register kSystemCallArguments[] = {0, 1, 2, 3, 4, 5};

// kZero for one that is not tracked.
inline Register Vector(uint32_t number) {
  return kFirstVector + number < kRegisterCount ? kFirstVector + number : kZero;
}

}  // namespace weft::isa
