#include <Zydis/Zydis.h>
#include <elf.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>

#include "isa/isa.h"

namespace weft::isa {
namespace {

// As in the kernel's pt_regs.
// clang-format off
enum : Register {
  kR15, kR14, kR13, kR12, kRbp, kRbx, kR11, kR10, kR9, kR8, kRax, kRcx, kRdx, kRsi, kRdi,
  kRip = 16, kRsp = 19,
};
// clang-format on
constexpr Register kByEncoding[] = {kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi,
                                    kR8,  kR9,  kR10, kR11, kR12, kR13, kR14, kR15};
constexpr Register kArguments[] = {kRdi, kRsi, kRdx, kRcx, kR8, kR9};
constexpr Register kSystemCallArguments[] = {kRdi, kRsi, kRdx, kR10, kR8, kR9};
constexpr Register kResults[] = {kRax, kRdx};
constexpr unsigned kVectorArguments = 8;
constexpr RegisterSet kArgumentSet = Only(kRdi) | Only(kRsi) | Only(kRdx) | Only(kRcx) | Only(kR8) |
                                     Only(kR9) | RegisterSet{0xff} << kFirstVector;
constexpr const char* kThreadPointerPath[] = {"thread", "fsbase"};

// kZero for one that is not tracked.
Register Convert(ZydisRegister any) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, any);
  if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
    return kByEncoding[whole - ZYDIS_REGISTER_RAX];
  if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM15)
    return kFirstVector + (whole - ZYDIS_REGISTER_ZMM0);
  if (any == ZYDIS_REGISTER_RFLAGS) return kFlags;
  return any == ZYDIS_REGISTER_RIP ? Register{kRip} : kZero;
}

bool IsHighByte(ZydisRegister one) { return one >= ZYDIS_REGISTER_AH && one <= ZYDIS_REGISTER_BH; }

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

// ---- The System V convention

enum class Class : uint8_t { kNone, kInteger, kSse, kSseUp };

struct Classified {
  enum { kRegisters, kMemory, kX87, kInDoubt } where = kRegisters;
  std::array<Class, 2> words = {};
};

Classified Classify(const Layout& type, bool hidden_bit_fields) {
  using Kind = Layout::Kind;
  const auto has = [&](auto test) { return std::ranges::any_of(type.leaves, test); };
  if (!type.is_known) return {Classified::kInDoubt};
  // Wide vectors are in registers only if AVX was enabled, and compilers differ over classes that
  // are large but empty.
  if (type.size > 16 && type.size <= kMaxLayoutSize &&
      (type.leaves.empty() ||
       has([&](auto& leaf) { return leaf.kind == Kind::kVector && leaf.size == type.size; }))) {
    return {Classified::kInDoubt};
  }
  const bool has_x87 = has([](auto& leaf) { return leaf.kind == Kind::kX87; });
  if (type.is_complex && has_x87) return {Classified::kX87};
  if (type.size > 16) return {Classified::kMemory};
  if (type.is_irregular) return {Classified::kInDoubt};
  if (has([](auto& leaf) { return leaf.offset % leaf.alignment != 0; }))
    return {Classified::kMemory};
  if (has_x87) return {type.leaves.size() == 1 ? Classified::kX87 : Classified::kInDoubt};

  Classified out;
  uint32_t covered = 0;
  for (const Layout::Leaf& leaf : type.leaves) {
    if (leaf.size == 0 || leaf.offset + leaf.size > 16) continue;
    covered |= ((1U << leaf.size) - 1) << leaf.offset;
    const bool is_odd = leaf.kind == Kind::kVector  ? leaf.size < 8
                        : leaf.kind == Kind::kFloat ? leaf.size == 2 || leaf.size == 16
                                                    : false;
    if (is_odd && (type.is_aggregate || leaf.kind == Kind::kVector)) return {Classified::kInDoubt};
    for (uint64_t i = leaf.offset / 8; i <= (leaf.offset + leaf.size - 1) / 8; ++i) {
      Class own = leaf.kind == Kind::kInteger ? Class::kInteger : Class::kSse;
      if (own == Class::kSse && leaf.size == 16 && i == 1) own = Class::kSseUp;
      Class& word = out.words[i];
      word = word == Class::kNone ? own : std::min(word, own);
    }
  }
  if (out.words[1] == Class::kSseUp && out.words[0] != Class::kSse) out.words[1] = Class::kSse;
  for (uint64_t i = 0; hidden_bit_fields && 8 * i < type.size; ++i) {
    const uint32_t all = (1U << std::min<uint64_t>(type.size - 8 * i, 8)) - 1;
    if (out.words[i] != Class::kInteger && (covered >> 8 * i & all) != all &&
        (type.size > 1 || !type.leaves.empty())) {
      return {Classified::kInDoubt};
    }
  }
  return out;
}

Placement InRegisters(const Classified& type, uint64_t size, std::span<const Register> integers,
                      unsigned& next_integer, unsigned& next_vector) {
  Placement placement;
  for (uint32_t i = 0; i < 2; ++i) {
    if (type.words[i] == Class::kNone) continue;
    Operand from;
    if (type.words[i] == Class::kInteger) from.base = integers[next_integer++];
    if (type.words[i] == Class::kSse) from.base = kFirstVector + next_vector++;
    if (type.words[i] == Class::kSseUp)
      from = {.base = static_cast<Register>(kFirstVector + next_vector - 1), .first_byte = 8};
    placement.pieces.push_back({8 * i, std::min<uint32_t>(size - 8 * i, 8), from});
  }
  return placement;
}

// ---- AT&T syntax

std::optional<Operand> ParseRegister(std::string_view text) {
  if (!text.starts_with('%')) return std::nullopt;
  text.remove_prefix(1);
  for (int i = ZYDIS_REGISTER_NONE + 1; i <= ZYDIS_REGISTER_MAX_VALUE; ++i) {
    const auto one = static_cast<ZydisRegister>(i);
    if (text == ZydisRegisterGetString(one) && Convert(one) != kZero && Convert(one) != kFlags)
      return Operand{.base = Convert(one), .first_byte = IsHighByte(one)};
  }
  return std::nullopt;
}

// Numbers and symbols, joined by + and -.
std::optional<int64_t> ParseSum(std::string_view text, const SymbolLookup& find, bool& has_symbol) {
  uint64_t sum = 0;
  while (!text.empty()) {
    const bool is_negative = text.starts_with('-');
    if (is_negative || text.starts_with('+')) text.remove_prefix(1);
    std::string_view term = text.substr(0, text.find_first_of("+-"));
    text.remove_prefix(term.size());
    if (term.empty()) return std::nullopt;
    uint64_t value = 0;
    if (term[0] >= '0' && term[0] <= '9') {
      const bool is_hex = term.starts_with("0x") || term.starts_with("0X");
      const char* end = term.data() + term.size();
      const int base = is_hex ? 16 : term[0] == '0' ? 8 : 10;
      const auto parsed = std::from_chars(term.data() + (is_hex ? 2 : 0), end, value, base);
      if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
    } else {
      const bool is_local = term.ends_with("@tpoff") || term.ends_with("@TPOFF");
      const std::optional<int64_t> found =
          find(term.substr(0, term.size() - 6 * is_local), is_local);
      if (!found) return std::nullopt;
      value = *found;
      has_symbol = true;
    }
    sum += is_negative ? -value : value;
  }
  return static_cast<int64_t>(sum);
}

// The system call of optimised probes fails in its own way when ordinary code makes it. It is made
// in a child, since a seccomp filter or an early kernel may answer with a signal.
bool OptimisesTenByteNops() {
  constexpr long kUprobeCall = 336;
  constexpr long kClone = 56;
  const auto child = static_cast<pid_t>(syscall(kClone, 0, 0, 0, 0, 0));
  if (child == 0) _exit(syscall(kUprobeCall) < 0 && errno == EPROTO ? 0 : 1);
  int status = -1;
  return child > 0 && waitpid(child, &status, __WALL) == child && status == 0;
}

}  // namespace

const Machine kMachine = {.elf_machine = EM_X86_64,
                          .name = "x86-64",
                          .stack_pointer = kRsp,
                          .program_counter = kRip,
                          .frame_pointer = kRbp,
                          .link_register = kZero,
                          .saved_registers = 21,
                          .entry_cfa = 8,
                          .red_zone = 128,
                          .is_char_signed = true,
                          .has_x87 = true,
                          .arguments = kArgumentSet,
                          .call_loses = kArgumentSet | Only(kRax) | Only(kR10) | Only(kR11) |
                                        RegisterSet{0xffff} << kFirstVector,
                          .system_call_arguments = kSystemCallArguments,
                          .system_call_result = kRax,
                          .thread_pointer_path = kThreadPointerPath};

std::optional<Register> FromDwarf(unsigned number) {
  constexpr Register kNumbered[] = {kRax, kRdx, kRcx, kRbx, kRsi, kRdi, kRbp, kRsp, kR8,
                                    kR9,  kR10, kR11, kR12, kR13, kR14, kR15, kRip};
  if (number < std::size(kNumbered)) return kNumbered[number];
  if (number < 33) return kFirstVector + (number - 17);
  return std::nullopt;
}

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

uint64_t CheaperSdtSite(Bytes code) {
  constexpr uint8_t kNops[] = {0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0};
  if (code.size() < sizeof kNops || !std::ranges::equal(code.first(sizeof kNops), kNops)) return 0;
  static const bool optimises = OptimisesTenByteNops();
  return optimises ? 1 : 0;
}

CallPlacement PlaceCall(std::span<const Layout> parameters, const Layout& result,
                        bool hidden_bit_fields) {
  CallPlacement call;
  unsigned integers = 0;
  unsigned vectors = 0;
  const Classified returned = result.is_by_reference ? Classified{Classified::kMemory}
                                                     : Classify(result, hidden_bit_fields);
  if (returned.where == Classified::kInDoubt) return call;
  if (returned.where == Classified::kRegisters)
    call.result = InRegisters(returned, result.size, kResults, integers, vectors);
  if (returned.where == Classified::kMemory) call.result = {true, {{0, 8, {.base = kRax}}}};
  integers = returned.where == Classified::kMemory ? 1 : 0;
  vectors = 0;

  uint64_t stack = 0;
  bool is_stack_known = true;
  const Layout address{.size = 8, .leaves = {{0, 8, Layout::Kind::kInteger}}};
  for (const Layout& parameter : parameters) {
    const Layout& type = parameter.is_by_reference ? address : parameter;
    const Classified classes = Classify(type, hidden_bit_fields);
    if (classes.where == Classified::kInDoubt) break;
    Placement placement;
    if (classes.where == Classified::kRegisters &&
        integers + std::ranges::count(classes.words, Class::kInteger) <= std::ssize(kArguments) &&
        vectors + std::ranges::count(classes.words, Class::kSse) <= kVectorArguments) {
      placement = InRegisters(classes, type.size, kArguments, integers, vectors);
    } else {
      // Older Clang splits an __int128 between the last register and the stack, and aligns it less.
      const bool is_wide_integer = !type.is_aggregate && classes.words[1] == Class::kInteger;
      if (is_wide_integer && integers < std::size(kArguments)) break;
      // A packed struct is aligned less than its members, and debug information does not show it.
      const uint64_t alignment = std::max<uint64_t>(type.alignment, 8);
      if (stack % std::max(alignment, type.possible_alignment) != 0 &&
          (is_wide_integer || (type.is_aggregate && !type.has_stated_alignment))) {
        is_stack_known = false;
      }
      stack = (stack + alignment - 1) / alignment * alignment;
      if (is_stack_known) {
        placement.pieces = {
            {0,
             static_cast<uint32_t>(type.size),
             {.in_memory = true, .base = kRsp, .offset = static_cast<int64_t>(8 + stack)}}};
      }
      stack += (type.size + 7) / 8 * 8;
    }
    placement.is_by_address = parameter.is_by_reference;
    call.parameters.push_back(std::move(placement));
  }
  return call;
}

std::optional<Operand> ParseOperand(std::string_view text, uint64_t site,
                                    const SymbolLookup& find) {
  bool has_symbol = false;
  if (text.starts_with('$')) {
    const std::optional<int64_t> value = ParseSum(text.substr(1), find, has_symbol);
    if (!value || text.size() == 1) return std::nullopt;
    return Operand{.offset = *value};
  }
  const bool is_thread_local = text.starts_with("%fs:");
  if (is_thread_local) text.remove_prefix(4);
  if (text.empty()) return std::nullopt;
  if (text.starts_with('%')) return ParseRegister(text);

  const size_t open = text.find('(');
  const std::optional<int64_t> offset = ParseSum(text.substr(0, open), find, has_symbol);
  if (!offset || (open != std::string_view::npos && !text.ends_with(')'))) return std::nullopt;
  Operand operand{.in_memory = true, .offset = *offset};
  std::string_view inside =
      open == std::string_view::npos ? "" : text.substr(open + 1, text.size() - open - 2);
  for (Register* part : {&operand.base, &operand.index}) {
    const std::string_view name = inside.substr(0, inside.find(','));
    inside.remove_prefix(std::min(inside.size(), name.size() + 1));
    if (name.empty()) continue;
    const std::optional<Operand> named = ParseRegister(name);
    if (!named || IsVector(named->base)) return std::nullopt;
    *part = named->base;
  }
  if (!inside.empty()) {
    if (inside != "1" && inside != "2" && inside != "4" && inside != "8") return std::nullopt;
    operand.scale = inside[0] - '0';
  }
  if (operand.base == kRip) {
    if (!has_symbol) return std::nullopt;
    operand.offset = static_cast<int64_t>(operand.offset - site);
  }
  if (is_thread_local) {
    if (operand.base != kZero && operand.index != kZero) return std::nullopt;
    if (operand.index == kZero) operand.index = operand.base;
    operand.base = kThreadPointer;
  }
  return operand;
}

}  // namespace weft::isa
