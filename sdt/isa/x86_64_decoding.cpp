// Instructions, by Zydis.

#include <algorithm>
#include <bit>

#include "isa/x86_64_registers.h"

namespace weft::isa {
namespace {

// Of the low four bits of a jcc's opcode.
Condition TruthTable(unsigned code) {
  Condition table = 0;
  for (unsigned i = 0; i < 32; ++i) {
    const bool carry = i & 1, parity = i & 2, zero = i & 4, sign = i & 8, overflow = i & 16;
    const bool holds[] = {overflow,
                          carry,
                          zero,
                          carry || zero,
                          sign,
                          parity,
                          sign != overflow,
                          zero || sign != overflow};
    table |= Condition{holds[code / 2] != (code % 2 == 1)} << i;
  }
  return table;
}

class Decoded {
 public:
  bool Read(Bytes code) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &raw_, operands_));
  }

  Instruction Describe(uint64_t address) {
    out_ = {.address = address, .size = raw_.length};
    if (!Is({ZYDIS_MNEMONIC_NOP, ZYDIS_MNEMONIC_ENDBR64})) {
      FindAccesses();
      FindFlow();
      FindMovement();
    } else {
      out_.is_plain = true;
    }
    FindCost();
    return out_;
  }

 private:
  bool Is(std::initializer_list<ZydisMnemonic> names) const {
    return std::ranges::find(names, raw_.mnemonic) != names.end();
  }
  bool IsRegister(int i) const {
    return i < raw_.operand_count_visible && operands_[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           !IsHighByte(operands_[i].reg.value) && Convert(operands_[i].reg.value) != kZero;
  }
  Register RegisterAt(int i) const {
    return IsRegister(i) ? Convert(operands_[i].reg.value) : kZero;
  }

  Operand AddressOf(const ZydisDecodedOperand& operand) const {
    Operand address{.in_memory = true,
                    .base = Convert(operand.mem.base),
                    .index = Convert(operand.mem.index),
                    .scale = std::max<uint8_t>(operand.mem.scale, 1),
                    .offset = operand.mem.disp.value};
    if (address.base == kRip) address.offset += raw_.length;
    if (operand.mem.segment == ZYDIS_REGISTER_FS || operand.mem.segment == ZYDIS_REGISTER_GS) {
      if (address.index == kZero) address.index = address.base;
      address.base = kThreadPointer;
    }
    return address;
  }

  void FindAccesses() {
    int places = 0;
    for (const ZydisDecodedOperand& operand : std::span(operands_, raw_.operand_count)) {
      const bool writes = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
      if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
        const RegisterSet one = Only(Convert(operand.reg.value));
        if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0) out_.reads |= one;
        if (writes) out_.writes |= one;
        if ((operand.actions & ZYDIS_OPERAND_ACTION_WRITE) != 0) out_.replaces |= one;
      } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
        out_.reads |= Only(Convert(operand.mem.base)) | Only(Convert(operand.mem.index));
        if (operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) continue;
        ++places;
        out_.memory = AddressOf(operand);
        out_.memory_size = std::max(operand.size / 8, 1);
        out_.stores |= writes;
      }
    }
    if (Is({ZYDIS_MNEMONIC_XOR, ZYDIS_MNEMONIC_SUB, ZYDIS_MNEMONIC_SBB, ZYDIS_MNEMONIC_PXOR,
            ZYDIS_MNEMONIC_XORPS, ZYDIS_MNEMONIC_XORPD}) &&
        IsRegister(0) && RegisterAt(0) == RegisterAt(1)) {
      out_.reads &= Only(kFlags);
    }
    if (Is({ZYDIS_MNEMONIC_SYSCALL})) {
      for (const Register one : kSystemCallArguments) out_.reads |= Only(one);
      out_.writes |= Only(kRax);
      out_.replaces |= Only(kRax);
    }
    out_.replaces |= out_.writes & Only(kFlags);
    const RegisterSet tracked = ~(Only(kZero) | Only(kRip));
    out_.reads &= tracked;
    out_.writes &= tracked;
    out_.replaces &= tracked;

    // clang-format off
    constexpr ZydisInstructionCategory kPlain[] = {
        ZYDIS_CATEGORY_DATAXFER, ZYDIS_CATEGORY_BINARY, ZYDIS_CATEGORY_LOGICAL,
        ZYDIS_CATEGORY_LOGICAL_FP, ZYDIS_CATEGORY_SHIFT, ZYDIS_CATEGORY_ROTATE, ZYDIS_CATEGORY_CMOV,
        ZYDIS_CATEGORY_SETCC, ZYDIS_CATEGORY_CONVERT, ZYDIS_CATEGORY_BITBYTE, ZYDIS_CATEGORY_SSE,
        ZYDIS_CATEGORY_AVX, ZYDIS_CATEGORY_BMI1, ZYDIS_CATEGORY_BMI2, ZYDIS_CATEGORY_PUSH,
        ZYDIS_CATEGORY_POP, ZYDIS_CATEGORY_X87_ALU};
    // clang-format on
    out_.is_plain = (std::ranges::count(kPlain, raw_.meta.category) != 0 ||
                     Is({ZYDIS_MNEMONIC_LEA, ZYDIS_MNEMONIC_LEAVE})) &&
                    places <= 1 && (raw_.attributes & ZYDIS_ATTRIB_HAS_LOCK) == 0 &&
                    !Is({ZYDIS_MNEMONIC_DIV, ZYDIS_MNEMONIC_IDIV, ZYDIS_MNEMONIC_VZEROALL,
                         ZYDIS_MNEMONIC_FXRSTOR, ZYDIS_MNEMONIC_FXRSTOR64});
    out_.only_computes =
        out_.is_plain && !out_.stores && std::has_single_bit(out_.writes & ~Only(kFlags));
  }

  void FindFlow() {
    switch (raw_.meta.category) {
      case ZYDIS_CATEGORY_RET:
        out_.flow = Is({ZYDIS_MNEMONIC_RET}) ? Flow::kReturn : Flow::kStop;
        return;
      case ZYDIS_CATEGORY_CALL:
        out_.flow = Flow::kCall;
        break;
      case ZYDIS_CATEGORY_UNCOND_BR:
        if (Is({ZYDIS_MNEMONIC_XABORT})) return;
        out_.flow = Flow::kJump;
        out_.is_switch = (raw_.attributes & ZYDIS_ATTRIB_HAS_NOTRACK) != 0;
        break;
      case ZYDIS_CATEGORY_COND_BR:
        if (Is({ZYDIS_MNEMONIC_XEND})) return;
        out_.flow = Flow::kBranch;
        if ((raw_.opcode & 0xf0) == 0x70 || (raw_.opcode & 0xf0) == 0x80)
          out_.condition = TruthTable(raw_.opcode & 15);
        break;
      default:
        if (Is({ZYDIS_MNEMONIC_UD2, ZYDIS_MNEMONIC_UD1, ZYDIS_MNEMONIC_HLT, ZYDIS_MNEMONIC_INT3}))
          out_.flow = Flow::kStop;
        return;
    }
    const ZydisDecodedOperand& first = operands_[0];
    if (first.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      out_.target = out_.end() + first.imm.value.s;
    } else {
      out_.through = first.type == ZYDIS_OPERAND_TYPE_MEMORY ? AddressOf(first)
                                                             : Operand{.base = RegisterAt(0)};
    }
  }

  void FindMovement() {
    const bool is_wide = operands_[0].size == 64;
    if (Is({ZYDIS_MNEMONIC_PUSH, ZYDIS_MNEMONIC_POP})) {
      const bool pushes = Is({ZYDIS_MNEMONIC_PUSH});
      out_.is_plain &= raw_.operand_width == 64 && RegisterAt(0) != kRsp;
      // One with an operand in memory has two accesses, and is not plain.
      out_.memory = {.in_memory = true, .base = kRsp, .offset = pushes ? -8 : 0};
      if (operands_[0].type == ZYDIS_OPERAND_TYPE_MEMORY) out_.memory = AddressOf(operands_[0]);
      out_.sum = {kRsp, kRsp, pushes ? -8 : 8};
      if (IsRegister(0))
        out_.copy = {pushes ? kZero : RegisterAt(0), pushes ? RegisterAt(0) : kZero, 8};
    } else if (Is({ZYDIS_MNEMONIC_LEAVE})) {
      out_.sum = {kRsp, kRbp, 8};
    } else if (Is({ZYDIS_MNEMONIC_LEA})) {
      const Operand address = AddressOf(operands_[1]);
      if (address.base == kRip) out_.reference = out_.address + address.offset;

      if (is_wide && address.index == kZero)
        out_.sum = {RegisterAt(0), address.base, address.offset};
    } else if (Is({ZYDIS_MNEMONIC_ADD, ZYDIS_MNEMONIC_SUB}) && is_wide && IsRegister(0) &&
               operands_[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      const int64_t constant = operands_[1].imm.value.s;
      out_.sum = {RegisterAt(0), RegisterAt(0), Is({ZYDIS_MNEMONIC_ADD}) ? constant : -constant};
    } else if (raw_.operand_count_visible == 2 && IsCopy()) {
      const auto is_place = [&](int i) {
        return IsRegister(i) || operands_[i].type == ZYDIS_OPERAND_TYPE_MEMORY;
      };
      if (operands_[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        out_.reference = operands_[1].imm.value.u;
      if (!is_place(0) || !is_place(1)) return;
      const auto size = std::min<int>({operands_[0].size, operands_[1].size, 128}) / 8;
      out_.copy = {RegisterAt(0), RegisterAt(1), static_cast<uint8_t>(size)};
      if (size == 8 && IsRegister(0) && IsRegister(1)) out_.sum = {RegisterAt(0), RegisterAt(1), 0};
    }
  }

  bool IsCopy() const {
    return raw_.meta.category == ZYDIS_CATEGORY_DATAXFER &&
           Is({ZYDIS_MNEMONIC_MOV,     ZYDIS_MNEMONIC_MOVZX,   ZYDIS_MNEMONIC_MOVSX,
               ZYDIS_MNEMONIC_MOVSXD,  ZYDIS_MNEMONIC_MOVD,    ZYDIS_MNEMONIC_MOVQ,
               ZYDIS_MNEMONIC_MOVSS,   ZYDIS_MNEMONIC_MOVSD,   ZYDIS_MNEMONIC_MOVAPS,
               ZYDIS_MNEMONIC_MOVAPD,  ZYDIS_MNEMONIC_MOVUPS,  ZYDIS_MNEMONIC_MOVUPD,
               ZYDIS_MNEMONIC_MOVDQA,  ZYDIS_MNEMONIC_MOVDQU,  ZYDIS_MNEMONIC_MOVLPS,
               ZYDIS_MNEMONIC_MOVLPD,  ZYDIS_MNEMONIC_VMOVD,   ZYDIS_MNEMONIC_VMOVQ,
               ZYDIS_MNEMONIC_VMOVSS,  ZYDIS_MNEMONIC_VMOVSD,  ZYDIS_MNEMONIC_VMOVAPS,
               ZYDIS_MNEMONIC_VMOVAPD, ZYDIS_MNEMONIC_VMOVUPS, ZYDIS_MNEMONIC_VMOVUPD});
  }

  void FindCost() {
    // Kernels have taken VEX and EVEX opcodes for the jumps that share their numbers, and
    // have replaced long NOPs with a call that overwrites the red zone.
    const bool has_bad_prefix =
        std::ranges::any_of(std::span(raw_.raw.prefixes, raw_.raw.prefix_count), [](auto prefix) {
          return std::string_view("\xf0\x26\x2e\x36\x3e").find(static_cast<char>(prefix.value)) !=
                 std::string_view::npos;
        });
    if (has_bad_prefix || raw_.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
        out_.flow == Flow::kStop || (Is({ZYDIS_MNEMONIC_NOP}) && raw_.length > 1) ||
        Is({ZYDIS_MNEMONIC_SYSCALL}) || raw_.meta.category == ZYDIS_CATEGORY_INTERRUPT ||
        raw_.meta.category == ZYDIS_CATEGORY_IO) {
      out_.cost = Cost::kRefused;
    } else if ((out_.target && (out_.flow != Flow::kBranch || out_.condition)) ||
               (Is({ZYDIS_MNEMONIC_NOP}) && raw_.length == 1) ||
               (Is({ZYDIS_MNEMONIC_PUSH}) && (raw_.opcode & 0xf8) == 0x50 && raw_.length <= 2)) {
      out_.cost = Cost::kEmulated;
    }
  }

  ZydisDecodedInstruction raw_{};
  ZydisDecodedOperand operands_[ZYDIS_MAX_OPERAND_COUNT];
  Instruction out_;
};

}  // namespace

std::optional<Instruction> Decode(Bytes code, uint64_t address) {
  Decoded decoded;
  if (!decoded.Read(code)) return std::nullopt;
  return decoded.Describe(address);
}

std::optional<uint64_t> SlotOfStub(Bytes code, uint64_t address) {
  // It may start with endbr64, and with mold's index of the relocation.
  for (uint64_t done = 0; done <= 10;) {
    const std::optional<Instruction> next = Decode(code.subspan(done), address + done);
    if (!next) break;
    if (next->flow == Flow::kJump && next->through.base == kRip)
      return next->address + next->through.offset;
    if (!next->is_plain || (next->writes & ~Only(kR11)) != 0) break;
    done += next->size;
  }
  return std::nullopt;
}

std::vector<uint64_t> ComputedAddresses(Bytes code, uint64_t address) {
  std::vector<uint64_t> addresses;
  for (uint64_t done = 0; const auto next = Decode(code.subspan(done), address + done);) {
    if (next->reference) addresses.push_back(*next->reference);
    done += next->size;
  }
  return addresses;
}

void FindCalls(Bytes code, uint64_t address, const std::function<void(uint64_t, uint64_t)>& found) {
  for (size_t i = 0; i + 5 <= code.size(); ++i) {
    if (code[i] == 0xe8)
      found(address + i + 5 + LoadUnchecked<int32_t>(&code[i + 1]), address + i + 5);
  }
}

}  // namespace weft::isa
