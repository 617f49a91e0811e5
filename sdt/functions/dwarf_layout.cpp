// What the calling convention needs to know of a type, from DWARF.

#include <algorithm>
#include <bit>

#include "functions/dwarf_types.h"

namespace weft::functions {
namespace {

using Kind = isa::Layout::Kind;

class LayoutBuilder {
 public:
  explicit LayoutBuilder(DwarfTypes& types) : types_(types) {}

  isa::Layout Build(const Die& type) {
    if (!Peel(type).die) return {.is_known = false};
    const Die die = Resolve(type);
    const std::optional<uint64_t> passing = die.Number(DW_AT_calling_convention);
    out_.is_aggregate = die.IsRecord();
    out_.is_complex = die.Number(DW_AT_encoding) == DW_ATE_complex_float;
    out_.size = SizeOf(die).value_or(0);
    out_.alignment = Add(die, 0);
    out_.possible_alignment = std::min(out_.possible_alignment, out_.size & -out_.size);
    out_.has_stated_alignment = die.HasOwn(DW_AT_alignment);
    if (passing) out_.is_by_reference = passing == DW_CC_pass_by_reference;
    if (out_.is_by_reference) out_.is_known = true;
    return std::move(out_);
  }

 private:
  Die Resolve(const Die& type) {
    const Die die = Peel(type).die;
    return IsString(die) ? die : types_.Defined(die);
  }
  bool IsString(const Die& die) {
    return die.name().starts_with("basic_string<") &&
           types_.index().OutermostNamespace(die) == "std";
  }

  uint64_t AddLeaf(uint64_t offset, uint64_t size, Kind kind) {
    const uint64_t alignment = std::bit_ceil(std::clamp<uint64_t>(size, 1, 64));
    if (offset < isa::kMaxLayoutSize) out_.leaves.push_back({offset, size, kind, alignment});
    return alignment;
  }

  // Returns its alignment.
  uint64_t Add(const Die& type, uint64_t offset) {
    const Die die = Resolve(type);
    const std::optional<uint64_t> size = SizeOf(die);
    out_.is_by_reference |= IsString(die);
    if (!size || --steps_left_ < 0 || depth_ > 48) {
      out_.is_known = false;
      return 1;
    }
    ++depth_;
    const uint64_t alignment = die.IsRecord()                   ? AddRecord(die, offset, *size)
                               : die.tag() == DW_TAG_array_type ? AddArray(die, offset, *size)
                                                                : AddScalar(die, offset, *size);
    --depth_;
    out_.possible_alignment = std::max({out_.possible_alignment, alignment, Peel(type).alignment});
    return std::max(alignment, Peel(type).alignment);
  }

  uint64_t AddScalar(const Die& die, uint64_t offset, uint64_t size) {
    const uint64_t encoding =
        die.tag() == DW_TAG_base_type ? die.Number(DW_AT_encoding).value_or(0) : 0;
    const bool is_float = encoding == DW_ATE_float || encoding == DW_ATE_complex_float ||
                          encoding == DW_ATE_decimal_float;
    const bool is_pair = encoding == DW_ATE_complex_float || encoding == DW_ATE_lo_user ||
                         (die.tag() == DW_TAG_ptr_to_member_type && size == 16);
    if (is_pair) size /= 2;
    Kind kind = is_float ? Kind::kFloat : Kind::kInteger;
    if (is_float && size == 16 && isa::kMachine.has_x87 &&
        die.name().find("128") == std::string_view::npos)
      kind = Kind::kX87;
    if (is_pair) AddLeaf(offset + size, size, kind);
    const uint64_t alignment = AddLeaf(offset, size, kind);
    if (die.name().find("_BitInt") == std::string_view::npos || size <= 8) return alignment;
    out_.leaves.back().alignment = 8;
    return 8;
  }

  uint64_t AddArray(const Die& die, uint64_t offset, uint64_t size) {
    if (die.Flag(DW_AT_GNU_vector)) {
      // One of a single element is passed as that by some compilers.
      out_.is_irregular |= SizeOf(die.type()) == size;
      return AddLeaf(offset, size, Kind::kVector);
    }
    const uint64_t stride = SizeOf(Resolve(die.type())).value_or(0);
    out_.is_irregular |= size == 0;
    const size_t leaves = out_.leaves.size();
    const uint64_t alignment = Add(die.type(), offset);
    if (size == 0) out_.leaves.resize(leaves);
    for (uint64_t at = stride; stride != 0 && at < size && offset + at < isa::kMaxLayoutSize;
         at += stride)
      Add(die.type(), offset + at);
    return alignment;
  }

  uint64_t AddRecord(const Die& record, uint64_t offset, uint64_t size) {
    uint64_t alignment = 1;
    bool is_packed = false;
    const std::vector<Die> children = record.Children();
    for (const Die& child : children) {
      if (child.tag() == DW_TAG_variant_part) out_.is_known = false;
      if (child.tag() != DW_TAG_inheritance && !IsDataMember(child)) continue;
      if (steps_left_ < 0) out_.is_known = false;
      if (steps_left_ < 0) break;
      const std::optional<uint64_t> bits = BitOffsetOf(child);
      if (!bits || child.name().starts_with("_vptr")) {
        out_.is_by_reference = true;
      } else if (const std::optional<uint64_t> width = child.Number(DW_AT_bit_size)) {
        --steps_left_;
        out_.leaves.push_back({offset + *bits / 8, (*bits % 8 + *width + 7) / 8, Kind::kInteger});
        alignment = std::max(alignment, SizeOf(child.type()).value_or(1));
      } else {
        const uint64_t own = std::max(Add(child.type(), offset + *bits / 8),
                                      child.Number(DW_AT_alignment).value_or(1));
        // A nested record can be misaligned while none of its scalars is, and compilers differ
        // then.
        out_.is_irregular |=
            *bits / 8 % own != 0 && Resolve(child.type()).tag() != DW_TAG_base_type;
        out_.possible_alignment = std::max(out_.possible_alignment, own);
        is_packed |= *bits / 8 % own != 0;
        alignment = std::max(alignment, own);
      }
    }
    if (const std::optional<uint64_t> passing = record.Number(DW_AT_calling_convention)) {
      out_.is_by_reference |= passing == DW_CC_pass_by_reference;
    } else {
      out_.is_by_reference |= HasOwnCopying(record, children);
    }
    return is_packed || size % std::max<uint64_t>(alignment, 1) != 0 ? 1 : alignment;
  }

  // GCC does not say how a class is passed, so this applies the rule of the Itanium C++ ABI.
  static bool HasOwnCopying(const Die& record, const std::vector<Die>& children) {
    const std::string_view name = record.name().substr(0, record.name().find('<'));
    bool has_deleted = false;
    bool has_usable = false;
    for (const Die& method : children) {
      if (method.tag() != DW_TAG_subprogram) continue;
      const bool is_destructor = method.name().starts_with('~');
      const bool assigns = method.name() == "operator=";
      if (!is_destructor && !assigns && method.name() != name) continue;
      std::vector<Die> parameters = method.Children();
      std::erase_if(parameters, [](const Die& one) {
        return one.tag() != DW_TAG_formal_parameter || one.Flag(DW_AT_artificial);
      });
      const Die first = parameters.size() == 1 ? Peel(parameters[0].type()).die : Die();
      const bool moves = first.tag() == DW_TAG_rvalue_reference_type;
      const bool copies = (moves || first.tag() == DW_TAG_reference_type) &&
                          Peel(first.type()).die.name() == record.name();
      if (assigns) {
        has_deleted |= copies && moves && !method.Flag(DW_AT_artificial);
      } else if (copies && method.Flag(DW_AT_deleted)) {
        has_deleted = true;
      } else if (copies || is_destructor) {
        if (!method.Flag(DW_AT_artificial) && !method.Flag(DW_AT_deleted) &&
            method.Number(DW_AT_defaulted) != DW_DEFAULTED_in_class) {
          return true;
        }
        has_usable |= copies;
      }
    }
    return has_deleted && !has_usable;
  }

  DwarfTypes& types_;
  isa::Layout out_;
  int steps_left_ = 20000;
  int depth_ = 0;
};

}  // namespace

isa::Layout LayoutOf(DwarfTypes& types, const Die& type) {
  return LayoutBuilder(types).Build(type);
}

}  // namespace weft::functions
