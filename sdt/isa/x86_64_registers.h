#pragma once

#include <Zydis/Zydis.h>

#include "isa/isa.h"

namespace weft::isa {

// As in the kernel's pt_regs.
// clang-format off
enum : Register {
  kR15, kR14, kR13, kR12, kRbp, kRbx, kR11, kR10, kR9, kR8, kRax, kRcx, kRdx, kRsi, kRdi,
  kRip = 16, kRsp = 19,
};
// clang-format on

inline constexpr Register kSystemCallArguments[] = {kRdi, kRsi, kRdx, kR10, kR8, kR9};

// kZero for one that is not tracked.
inline Register Convert(ZydisRegister any) {
  constexpr Register kByEncoding[] = {kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi,
                                      kR8,  kR9,  kR10, kR11, kR12, kR13, kR14, kR15};
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, any);
  if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
    return kByEncoding[whole - ZYDIS_REGISTER_RAX];
  if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM15)
    return kFirstVector + (whole - ZYDIS_REGISTER_ZMM0);
  if (any == ZYDIS_REGISTER_RFLAGS) return kFlags;
  return any == ZYDIS_REGISTER_RIP ? Register{kRip} : kZero;
}

inline bool IsHighByte(ZydisRegister one) {
  return one >= ZYDIS_REGISTER_AH && one <= ZYDIS_REGISTER_BH;
}

}  // namespace weft::isa
