// The System V ABI.

#include <elf.h>

#include <algorithm>
#include <array>

#include "isa/x86_64_registers.h"

namespace weft::isa {
namespace {

constexpr Register kArguments[] = {kRdi, kRsi, kRdx, kRcx, kR8, kR9};
constexpr Register kResults[] = {kRax, kRdx};
constexpr unsigned kVectorArguments = 8;
constexpr RegisterSet kArgumentSet = Only(kRdi) | Only(kRsi) | Only(kRdx) | Only(kRcx) | Only(kR8) |
                                     Only(kR9) | RegisterSet{0xff} << kFirstVector;
constexpr const char* kThreadPointerPath[] = {"thread", "fsbase"};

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

}  // namespace weft::isa
