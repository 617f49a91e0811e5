// The procedure call standard.

#include <elf.h>

#include <algorithm>
#include <set>

#include "isa/aarch64_registers.h"

namespace weft::isa {
namespace {

constexpr unsigned kArgumentRegisters = 8;  // Of each of the two kinds.
constexpr const char* kThreadPointerPath[] = {"thread", "uw", "tp_value"};

struct Classified {
  enum { kGeneral, kVectors, kMemory, kInDoubt } where;
  uint32_t count = 0;  // Of registers.
};

Classified Classify(const Layout& type) {
  using Kind = Layout::Kind;
  if (type.is_by_reference) return {Classified::kMemory};
  // Compilers differ over classes that are large but empty.
  if (!type.is_known || (type.leaves.empty() && type.size > 8)) return {Classified::kInDoubt};
  if (!type.leaves.empty() && type.size <= kMaxLayoutSize) {
    // Up to four floats or short vectors of one type, and nothing else, take a register each.
    const Layout::Leaf& first = type.leaves[0];
    const bool is_short = first.kind == Kind::kFloat ||
                          (first.kind == Kind::kVector && (first.size == 8 || first.size == 16));
    std::set<uint64_t> offsets;
    bool is_uniform = is_short;
    for (const Layout::Leaf& leaf : type.leaves) {
      is_uniform &= leaf.kind == first.kind && leaf.size == first.size;
      offsets.insert(leaf.offset);
    }
    if (is_uniform && offsets.size() <= 4 && offsets.size() * first.size == type.size) {
      if (type.is_irregular && type.is_aggregate) return {Classified::kInDoubt};
      return {Classified::kVectors, static_cast<uint32_t>(offsets.size())};
    }
    if (first.kind == Kind::kVector && first.size < 8 && !type.is_aggregate)
      return {Classified::kInDoubt};
  }
  if (type.size > 16) return {Classified::kMemory};
  return {Classified::kGeneral, static_cast<uint32_t>((type.size + 7) / 8)};
}

Placement InRegisters(const Classified& classified, uint64_t size, unsigned first) {
  const bool in_vectors = classified.where == Classified::kVectors;
  const uint32_t part = in_vectors ? size / classified.count : 8;
  Placement placement;
  for (uint32_t i = 0; i < classified.count; ++i) {
    placement.pieces.push_back(
        {part * i,
         std::min<uint32_t>(size - part * i, part),
         {.base = in_vectors ? Vector(first + i) : static_cast<Register>(first + i)}});
  }
  return placement;
}

}  // namespace

const Machine kMachine = {
    .elf_machine = EM_AARCH64,
    .name = "AArch64",
    .stack_pointer = kSp,
    .program_counter = kPc,
    .frame_pointer = 29,
    .link_register = kLink,
    .saved_registers = 34,
    .entry_cfa = 0,
    .red_zone = 0,
    .is_char_signed = false,
    .has_x87 = false,
    .arguments = (Only(kResultAddress + 1) - 1) | RegisterSet{0xff} << kFirstVector,
    .system_call_arguments = kSystemCallArguments,
    .system_call_result = 0,
    .thread_pointer_path = kThreadPointerPath};

std::optional<Register> FromDwarf(unsigned number) {
  if (number <= kPc) return number;
  if (number >= 64 && number < 96 && Vector(number - 64) != kZero) return Vector(number - 64);
  return std::nullopt;
}

// Unnamed bit-fields leave gaps, with which a type is no aggregate of floats whoever compiles it. A
// result in memory is not placed: its address comes in x8, which need not last until the return.
CallPlacement PlaceCall(std::span<const Layout> parameters, const Layout& result,
                        bool /*hidden_bit_fields*/) {
  CallPlacement call;
  if (const Classified returned = Classify(result); returned.count != 0)
    call.result = InRegisters(returned, result.size, 0);

  unsigned used[2] = {};
  uint64_t stack = 0;
  bool is_stack_known = true;
  const Layout address{.size = 8, .leaves = {{0, 8, Layout::Kind::kInteger}}};
  for (const Layout& parameter : parameters) {
    const bool by_address = Classify(parameter).where == Classified::kMemory;
    const Layout& type = by_address ? address : parameter;
    const Classified classified = Classify(type);
    if (classified.where == Classified::kInDoubt) break;
    // What counts for a struct is the alignment of its members, which packing lowers unseen.
    const bool has_wide_leaf =
        std::ranges::any_of(type.leaves, [](auto& leaf) { return leaf.size == 16; });
    const bool may_be_wide = has_wide_leaf || (type.is_aggregate && type.alignment >= 16);
    unsigned& next = used[classified.where];
    if (classified.where == Classified::kGeneral && classified.count == 2 && may_be_wide &&
        next % 2 != 0) {
      if (type.is_aggregate && next + 1 < kArgumentRegisters) break;
      ++next;
    }
    Placement placement;
    if (next + classified.count <= kArgumentRegisters) {
      placement = InRegisters(classified, type.size, next);
      next += classified.count;
    } else {
      next = kArgumentRegisters;
      if (may_be_wide && stack % 16 != 0) {
        is_stack_known &= !type.is_aggregate;
        stack += 8;
      }
      if (is_stack_known) {
        placement.pieces = {
            {0,
             static_cast<uint32_t>(type.size),
             {.in_memory = true, .base = kSp, .offset = static_cast<int64_t>(stack)}}};
      }
      stack += (type.size + 7) / 8 * 8;
    }
    placement.is_by_address = by_address;
    call.parameters.push_back(std::move(placement));
  }
  return call;
}

}  // namespace weft::isa
