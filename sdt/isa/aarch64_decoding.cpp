// A64 instructions.

#include <bit>

#include "isa/aarch64_registers.h"

namespace weft::isa {
namespace {

constexpr uint32_t kSize = 4;

Condition TruthTable(unsigned code) {
  Condition table = 0;
  for (unsigned i = 0; i < 32; ++i) {
    const bool overflow = i & 1, carry = i & 2, zero = i & 4, negative = i & 8;
    const bool holds[] = {zero,
                          carry,
                          negative,
                          overflow,
                          carry && !zero,
                          negative == overflow,
                          negative == overflow && !zero};
    table |= Condition{code >= 14 || holds[code / 2] != (code % 2 == 1)} << i;
  }
  return table;
}

// The groups and fields are those of the architecture manual's index by encoding.
class Decoder {
 public:
  Decoder(uint32_t word, uint64_t address) : word_(word), out_{.address = address, .size = kSize} {}

  std::optional<Instruction> Run() {
    out_.is_plain = true;
    if (Is(0xffff0000, 0)) {
      Stop();
    } else if (Is(0x1a000000, 0x02000000)) {
      return std::nullopt;
    } else if (Is(0x1c000000, 0x10000000)) {
      ComputeWithImmediate();
    } else if (Is(0x1c000000, 0x14000000)) {
      BranchOrSystem();
    } else if (Is(0x0a000000, 0x08000000)) {
      LoadOrStore();
    } else if (Is(0x0e000000, 0x0a000000)) {
      ComputeWithRegisters();
    } else if (Is(0x0e000000, 0x0e000000)) {
      ComputeWithVectors();
    } else {
      Unknown(Cost::kStepped);  // SVE and SME.
    }
    out_.reads &= ~Only(kZero);
    out_.writes &= ~Only(kZero);
    out_.replaces &= ~Only(kZero);
    out_.is_plain &= out_.flow == Flow::kNext;
    out_.only_computes =
        out_.is_plain && !out_.stores && std::has_single_bit(out_.writes & ~Only(kFlags));
    return out_;
  }

 private:
  bool Is(uint32_t mask, uint32_t value) const { return (word_ & mask) == value; }
  uint32_t Bits(int first, int count) const { return word_ >> first & ((1U << count) - 1); }
  bool Bit(int index) const { return Bits(index, 1) != 0; }
  int64_t Signed(int first, int count) const {
    return static_cast<int32_t>(word_ << (32 - first - count)) >> (32 - count);
  }
  // Number 31 is the zero register, or in some fields the stack pointer.
  Register General(int first, bool may_be_sp = false) const {
    return Bits(first, 5) == 31 && !may_be_sp ? kZero : Bits(first, 5);
  }
  uint8_t Width() const { return Bit(31) ? 8 : 4; }

  void Read(Register one) { out_.reads |= Only(one); }
  void Write(Register one) {
    out_.writes |= Only(one);
    out_.replaces |= Only(one);
  }
  void Move(Register to, Register from, uint8_t size) {
    Read(from);
    Write(to);
    if (to != kZero && from != kZero) out_.copy = {to, from, size};
  }
  void Unknown(Cost cost) {
    out_ = {.address = out_.address, .size = kSize, .cost = cost};
    out_.reads = out_.writes = Only(kRegisterCount) - 1;
  }
  void Stop() {
    out_.flow = Flow::kStop;
    out_.cost = Cost::kRefused;
  }

  void ComputeWithImmediate() {
    const uint32_t group = Bits(23, 3);
    const uint32_t operation = Bits(29, 2);
    if (group < 2) {  // adr, adrp
      const int64_t distance = Signed(5, 19) * 4 + operation;
      if (!Bit(31)) out_.reference = out_.address + distance;
      out_.cost = Cost::kEmulated;
      Write(General(0));
    } else if (group == 2) {  // add, sub
      const int64_t constant = int64_t{Bits(10, 12)} << 12 * Bits(22, 1);
      const Register to = General(0, !Bit(29));
      Read(General(5, true));
      Write(to);
      if (Bit(29)) Write(kFlags);
      if (Bit(31) && to != kZero) out_.sum = {to, General(5, true), Bit(30) ? -constant : constant};
    } else if (group == 4) {  // and, orr, eor
      Read(General(5));
      Write(General(0, operation != 3));
      if (operation == 3) Write(kFlags);
    } else if (group == 5) {  // movn, movz, movk
      if (operation == 3) Read(General(0));
      Write(General(0));
    } else if (group == 6) {  // Bit-fields, and with them shifts and extensions.
      const bool extends = operation != 1 && Bits(16, 6) == 0;
      Move(General(0), General(5), extends ? (Bits(10, 6) + 1) / 8 : 0);
      if (operation == 1) Read(General(0));
    } else if (group == 7) {  // extr
      Read(General(5));
      Read(General(16));
      Write(General(0));
    } else {
      Unknown(Cost::kStepped);
    }
  }

  void ComputeWithRegisters() {
    if (Is(0x7fe0ffe0, 0x2a0003e0)) {  // mov
      Move(General(0), General(16), Width());
      if (Bit(31) && out_.copy.size != 0) out_.sum = {General(0), General(16), 0};
      return;
    }
    const bool extended = Is(0x1f200000, 0x0b200000);
    const bool compares = Is(0x1fe00000, 0x1a400000);
    const bool one_source = Is(0x5fe00000, 0x5ac00000);
    // Pointer authentication, memory tags and the setting of single flags.
    if ((one_source && Bits(16, 5) != 0) ||
        (Is(0x5fe00000, 0x1ac00000) && Bits(10, 6) < 8 && Bits(11, 5) != 1) ||
        (Is(0x1fe00000, 0x1a000000) && Bits(10, 6) != 0)) {
      return Unknown(Cost::kStepped);
    }
    const bool sets_flags = Is(0x1f000000, 0x0a000000) ? Bits(29, 2) == 3 : Bit(29);
    Read(General(5, extended));
    if (!one_source && !(compares && Bit(11))) Read(General(16));
    if (Is(0x1f000000, 0x1b000000)) Read(General(10));
    if (Is(0x1f000000, 0x1a000000) && Bits(22, 2) != 3) Read(kFlags);
    if (!compares) Write(General(0, extended && !sets_flags));
    if (sets_flags) Write(kFlags);
  }

  void ComputeWithVectors() {
    const Register to = Vector(Bits(0, 5));
    const Register from = Vector(Bits(5, 5));
    const bool is_scalar = Is(0x5f000000, 0x1e000000);
    const uint8_t float_size = Bits(22, 2) == 0 ? 4 : Bits(22, 2) == 3 ? 2 : 8;
    if (is_scalar && (!Bit(21) || Bits(10, 6) == 0)) {  // To and from general registers.
      const uint32_t operation = Bits(16, 3);
      const bool moves = operation >= 6 && Bits(19, 2) == 0;
      if (operation == 2 || operation == 3 || operation == 7) {
        Move(to, General(5), moves ? float_size : 0);
      } else {
        Move(General(0), from, moves ? float_size : 0);
      }
      if (operation == 6 && !moves) Write(kFlags);  // fjcvtzs, or the move of an upper half.
    } else if (Is(0xff3ffc00, 0x1e204000)) {        // fmov
      Move(to, from, float_size);
    } else if (Is(0xbfe0fc00, 0x0ea01c00) && Bits(5, 5) == Bits(16, 5)) {  // mov
      Move(to, from, Bit(30) ? 16 : 8);
    } else if (is_scalar && (Bits(10, 4) == 8 || Bits(10, 2) == 1)) {  // fcmp, fccmp
      Read(from);
      if (Bit(10) || !Bit(3)) Read(Vector(Bits(16, 5)));
      if (Bit(10)) Read(kFlags);
      Write(kFlags);
    } else if (Is(0xbfe0ec00, 0x0e002c00)) {  // smov, umov
      Move(General(0), from, 0);
    } else if (Is(0xbfe0ec00, 0x0e000c00)) {  // dup, ins
      Read(General(5));
      out_.writes |= Only(to);
    } else if (Is(0x9ff80400, 0x0f000400) || (is_scalar && Bits(10, 3) == 4)) {  // Constants.
      out_.writes |= Only(to);
    } else {
      // Of the many forms, some merge into their result, and some have fewer operands.
      Read(from);
      if (Bit(21) && (is_scalar ? Bits(10, 2) != 0 : Bit(10) && !Bit(24)))
        Read(Vector(Bits(16, 5)));
      if (Is(0x5f000000, 0x1f000000))
        out_.reads |= Only(Vector(Bits(16, 5))) | Only(Vector(Bits(10, 5)));
      if (is_scalar && Bits(10, 2) == 3) Read(kFlags);
      out_.writes |= Only(to);
    }
  }

  void Transfer(bool loads, bool is_vector, int field) {
    const Register one = is_vector ? Vector(Bits(field, 5)) : General(field);
    loads ? Write(one) : Read(one);
  }

  // `one` is the register at the lowest address. With `moves_base`, the offset is added to the
  // base, `after` the access or before it.
  void Access(bool loads, Register one, uint8_t size, int64_t offset, bool moves_base, bool after) {
    const Register base = General(5, true);
    Read(base);
    out_.memory = {.in_memory = true, .base = base, .offset = after ? 0 : offset};
    out_.memory_size = size;
    out_.stores = !loads;
    if (one != kZero) out_.copy = {loads ? one : kZero, loads ? kZero : one, size};
    if (!moves_base) return;
    Write(base);
    out_.sum = {base, base, offset};
  }

  void LoadOrStore() {
    const bool is_vector = Bit(26);
    const Register first = is_vector ? Vector(Bits(0, 5)) : General(0);
    if (Is(0x3b000000, 0x18000000)) {
      // Some kernels emulate a load that is relative to the code by reading their own memory.
      out_.cost = Cost::kRefused;
      out_.memory = {.in_memory = true, .base = kPc, .offset = 4 * Signed(5, 19)};
      out_.memory_size = is_vector ? 4 << Bits(30, 2) : Bits(30, 2) == 1 ? 8 : 4;
      if (is_vector || Bits(30, 2) != 3) Write(first);
    } else if (Is(0x3a000000, 0x28000000) && Bits(30, 2) != 3 &&
               (is_vector || Bits(30, 2) != 1 || Bit(22))) {
      const uint8_t size = is_vector ? 4 << Bits(30, 2) : Width();
      Transfer(Bit(22), is_vector, 0);
      Transfer(Bit(22), is_vector, 10);
      Access(Bit(22), first, size, Signed(15, 7) * size, Bit(23), Bits(23, 2) == 1);
      out_.memory_size = 2 * size;
    } else if (Is(0x3a000000, 0x38000000) && (Bit(24) || !Bit(21) || Bits(10, 2) == 2)) {
      LoadOrStoreOne(is_vector, first);
    } else if (Is(0x3f000000, 0x08000000) || Is(0x3f200c00, 0x38200000)) {
      Atomic();
    } else if (Is(0xbe000000, 0x0c000000)) {  // Structures of up to four vectors.
      out_.is_plain = false;
      Read(General(5, true));
      (Bit(22) ? out_.writes : out_.reads) |=
          Bit(22) ? RegisterSet{0xffff} << kFirstVector : Only(first);
      out_.stores = !Bit(22);
      if (Bit(23)) Write(General(5, true));
      if (Bit(23)) Read(General(16));
    } else {
      Unknown(Cost::kRefused);
    }
  }

  void LoadOrStoreOne(bool is_vector, Register one) {
    const uint8_t size = is_vector && Bit(23) ? 16 : 1 << Bits(30, 2);
    const bool loads = is_vector ? Bit(22) : Bits(22, 2) != 0;
    const bool indexed = !Bit(24) && Bit(21);
    if (!is_vector && size == 8 && Bit(23)) {  // prfm
      Read(General(5, true));
      if (indexed) Read(General(16));
      return;
    }
    Transfer(loads, is_vector, 0);
    const bool small_offset = !Bit(24) && !indexed;
    Access(loads, one, size,
           Bit(24)   ? Bits(10, 12) * size
           : indexed ? 0
                     : Signed(12, 9),
           small_offset && Bit(10), small_offset && Bits(10, 2) == 1);
    if (!indexed) return;
    Read(General(16));
    out_.memory.index = General(16);
    out_.memory.scale = Bit(12) ? size : 1;
  }

  // A trap between an exclusive load and its store makes the store fail every time.
  void Atomic() {
    out_.is_plain = false;
    out_.cost = Is(0x3f800000, 0x08000000) ? Cost::kRefused : Cost::kStepped;
    Read(General(5, true));
    const bool is_operation = Bit(29);
    if (Is(0xbfa00000, 0x08200000)) return Unknown(Cost::kStepped);  // casp
    if (is_operation) {
      Read(General(16));
      Write(General(0));
    } else if (Bit(23) && Bit(21)) {  // cas
      Read(General(0));
      Read(General(16));
      Write(General(16));
    } else {
      Transfer(Bit(22), false, 0);
      if (Bit(21)) Transfer(Bit(22), false, 10);
      if (!Bit(22)) Write(General(16));
    }
  }

  void Branch(Flow flow, int64_t words) {
    out_.flow = flow;
    out_.target = out_.address + 4 * words;
    out_.cost = Cost::kEmulated;
  }

  void BranchOrSystem() {
    if (Is(0x7c000000, 0x14000000)) {
      Branch(Bit(31) ? Flow::kCall : Flow::kJump, Signed(0, 26));
    } else if (Is(0xff000000, 0x54000000)) {
      Branch(Flow::kBranch, Signed(5, 19));
      out_.condition = TruthTable(Bits(0, 4));
      Read(kFlags);
      if (Bit(4)) out_.cost = Cost::kRefused;  // bc.cond
    } else if (Is(0x7c000000, 0x34000000)) {   // cbz, tbz
      Branch(Flow::kBranch, Signed(5, Bit(25) ? 14 : 19));
      Read(General(0));
    } else if (Is(0xfe9f0000, 0xd61f0000) && Bits(21, 2) != 3) {
      constexpr Flow kFlows[] = {Flow::kJump, Flow::kCall, Flow::kReturn};
      const bool authenticates = Bit(11);
      out_.flow = kFlows[Bits(21, 2)];
      out_.cost = authenticates ? Cost::kRefused : Cost::kEmulated;
      out_.through.base =
          authenticates && out_.flow == Flow::kReturn ? Register{kLink} : General(5);
      Read(out_.through.base);
    } else if (Is(0xfffff01f, 0xd503201f)) {
      Hint(Bits(5, 7));
    } else if (Is(0xffe0001f, 0xd4000001)) {  // svc
      out_.is_plain = false;
      out_.cost = Cost::kRefused;
      out_.reads = Only(kResultAddress) | (Only(std::size(kSystemCallArguments)) - 1);
      Write(0);
    } else if (Is(0xff000000, 0xd4000000)) {
      Stop();
    } else if (Is(0xffc00000, 0xd5000000)) {       // Barriers, caches and system registers.
      out_.is_plain = Is(0xffffffe0, 0xd53bd040);  // The thread pointer.
      out_.cost = Cost::kRefused;
      Transfer(Bit(21), false, 0);
    } else {
      Unknown(Cost::kRefused);
    }
    if (out_.flow == Flow::kCall) Write(kLink);
  }

  void Hint(uint32_t number) {
    const bool is_landing_pad = number / 8 == 4;
    const bool signs_link = number / 8 == 3 && number < 28;
    if (number == 0 || is_landing_pad) return;  // Only Linux 6.13 and later emulate a nop.
    if (!signs_link) out_.cost = Cost::kRefused;
    out_.is_plain = number / 8 == 3;
    if (number / 8 == 3 || number == 7) Move(kLink, kLink, 0);
    if (number / 8 == 1) Move(17, 17, 0);
  }

  uint32_t word_;
  Instruction out_;
};

uint32_t WordAt(Bytes code, size_t offset) { return LoadUnchecked<uint32_t>(&code[offset]); }

// The page that an adrp computes.
std::optional<uint64_t> PageOf(uint32_t word, uint64_t address) {
  if ((word & 0x9f000000) != 0x90000000) return std::nullopt;
  const int64_t pages = int64_t{static_cast<int32_t>(word << 8) >> 13} * 4 + (word >> 29 & 3);
  return (address & ~uint64_t{0xfff}) + pages * 4096;
}

}  // namespace

std::optional<Instruction> Decode(Bytes code, uint64_t address) {
  if (code.size() < kSize || address % kSize != 0) return std::nullopt;
  return Decoder(WordAt(code, 0), address).Run();
}

// adrp x16, SLOT; ldr x17, [x16, :lo12:SLOT]; add x16, x16, :lo12:SLOT, perhaps after bti c.
std::optional<uint64_t> SlotOfStub(Bytes code, uint64_t address) {
  constexpr uint32_t kLandingPad = 0xd503245f;
  const size_t start = code.size() >= kSize && WordAt(code, 0) == kLandingPad ? kSize : 0;
  if (code.size() < start + 3 * kSize) return std::nullopt;
  const std::optional<uint64_t> page = PageOf(WordAt(code, start), address + start);
  const uint32_t load = WordAt(code, start + kSize);
  if (!page || WordAt(code, start) % 32 != 16 || (load & 0xffc003ff) != 0xf9400211)
    return std::nullopt;
  return *page + 8 * (load >> 10 & 0xfff);
}

std::vector<uint64_t> ComputedAddresses(Bytes code, uint64_t address) {
  std::vector<uint64_t> addresses;
  std::optional<uint64_t> pages[kSp + 1];
  for (size_t done = 0; const auto next = Decode(code.subspan(done), address + done);
       done += kSize) {
    const uint32_t word = WordAt(code, done);
    if (next->reference) addresses.push_back(*next->reference);
    const Instruction::Sum& sum = next->sum;
    if (sum.to != kZero && (word & 0xffc00000) == 0x91000000 && pages[sum.from])
      addresses.push_back(*pages[sum.from] + sum.constant);
    if (const std::optional<uint64_t> page = PageOf(word, next->address)) pages[word % 32] = page;
  }
  return addresses;
}

void FindCalls(Bytes code, uint64_t address, const std::function<void(uint64_t, uint64_t)>& found) {
  for (size_t i = -address % kSize; i + kSize <= code.size(); i += kSize) {
    if (WordAt(code, i) >> 26 == 0x25)
      found(*Decode(code.subspan(i), address + i)->target, address + i + kSize);
  }
}

}  // namespace weft::isa
