#include "functions/dwarf_types.h"

#include <algorithm>

#include "base/template_names.h"

namespace weft::functions {
namespace {

using abi::PointerUse;
using abi::TypeKind;

constexpr size_t kMaxMembers = 64;
constexpr size_t kMaxClasses = 256;  // In one class, as its bases or unnamed members.
constexpr size_t kMaxLabels = 4096;
constexpr size_t kMaxTypeName = 256;
constexpr int kMaxDepth = 48;  // Damaged information can have cycles.
constexpr uint64_t kComplexInteger = DW_ATE_lo_user;

std::vector<uint64_t> Dimensions(const Die& array) {
  std::vector<uint64_t> counts;
  for (const Die& range : array.Children()) {
    if (range.tag() != DW_TAG_subrange_type) continue;
    const std::optional<uint64_t> last = range.Number(DW_AT_upper_bound);
    counts.push_back(range.Number(DW_AT_count).value_or(last ? *last + 1 : 0));
  }
  return counts;
}

abi::Type DescribeFloat(std::string_view name, uint64_t size) {
  abi::FloatFormat format = abi::FloatFormat::kIeee;
  if (size == 16 && isa::kMachine.has_x87 && name.find("128") == std::string_view::npos)
    format = abi::FloatFormat::kX87;
  if (name == "__bf16") format = abi::FloatFormat::kBfloat;
  return {.kind = TypeKind::kFloat, .detail = static_cast<uint8_t>(format), .size = size};
}

abi::Type DescribeBase(const Die& type, probes::ProbeTable& table) {
  const uint64_t size = type.Number(DW_AT_byte_size).value_or(0);
  const uint64_t encoding = type.Number(DW_AT_encoding).value_or(0);
  const bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
  if (IsTextCharacter(type)) return {.kind = TypeKind::kChar, .detail = is_signed, .size = 1};
  switch (encoding) {
    case DW_ATE_boolean:
      return {.kind = TypeKind::kBool, .size = size};
    case DW_ATE_float:
      return DescribeFloat(type.name(), size);
    case DW_ATE_complex_float:
    case kComplexInteger: {
      const abi::TypeKey part = table.AddType(
          encoding == kComplexInteger ? abi::Type{.kind = TypeKind::kSigned, .size = size / 2}
                                      : DescribeFloat(type.name(), size / 2));
      return {.kind = TypeKind::kStruct,
              .size = size,
              .members = {{"real", part}, {"imag", part, 4 * size}}};
    }
    case DW_ATE_signed:
    case DW_ATE_signed_char:
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF: {
      // The bits above a _BitInt's width are unspecified, and not every compiler says what that is.
      const size_t at = type.name().find("_BitInt");
      uint64_t width = type.Number(DW_AT_bit_size).value_or(0);
      if (at != std::string_view::npos && type.name().ends_with(')'))
        width = std::strtoul(type.name().data() + at + 8, nullptr, 10);
      if (at != std::string_view::npos && width == 0) break;
      return {.kind = is_signed ? TypeKind::kSigned : TypeKind::kUnsigned,
              .size = size,
              .count = width};
    }
    default:
      break;
  }
  return {.size = size};
}

abi::Type DescribeEnum(const Die& type) {
  const uint64_t size = SizeOf(type).value_or(0);
  const std::vector<Die> labels = type.Children();
  const Die base = Peel(type.type()).die;
  const std::optional<uint64_t> encoding = (base ? base : type).Number(DW_AT_encoding);
  const bool is_signed = !encoding || encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
  abi::Type described{.kind = TypeKind::kEnum, .detail = is_signed, .size = size};
  for (const Die& label : labels) {
    const std::optional<uint64_t> value = label.Number(DW_AT_const_value);
    if (!value || size == 0 || size > 8 || described.members.size() == kMaxLabels) continue;
    const int unused = 64 - 8 * size;
    described.members.push_back({std::string(label.name()), 0,
                                 is_signed ? static_cast<int64_t>(*value << unused) >> unused
                                           : *value << unused >> unused});
  }
  if (!described.members.empty()) return described;
  return {.kind = is_signed ? TypeKind::kSigned : TypeKind::kUnsigned, .size = size};
}

bool IsEmptyClass(const Die& record) {
  std::vector<Die> classes = {record};
  for (size_t i = 0; i < classes.size(); ++i) {
    if (!classes[i] || classes[i].HasOwn(DW_AT_declaration) || classes.size() > kMaxClasses)
      return false;
    for (const Die& child : classes[i].Children()) {
      if (IsDataMember(child)) return false;
      if (child.tag() == DW_TAG_inheritance) classes.push_back(Peel(child.type()).die);
    }
  }
  return true;
}

// GCC has its own way to write these.
std::string_view UsualName(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> kNames[] = {
      {"long int", "long"},
      {"long unsigned int", "unsigned long"},
      {"short int", "short"},
      {"short unsigned int", "unsigned short"},
      {"long long int", "long long"},
      {"long long unsigned int", "unsigned long long"},
      {"_Bool", "bool"},
      {"__int128 unsigned", "unsigned __int128"}};
  for (const auto& [theirs, usual] : kNames) {
    if (name == theirs) return usual;
  }
  return name;
}

}  // namespace

Peeled Peel(Die type) {
  Peeled peeled;
  for (int i = 0; i < kMaxDepth; ++i) {
    const int tag = type.tag();
    if (peeled.alignment == 0) peeled.alignment = type.Number(DW_AT_alignment).value_or(0);
    peeled.is_const |= tag == DW_TAG_const_type;
    peeled.is_volatile |= tag == DW_TAG_volatile_type;
    if (type.HasOwn(DW_AT_signature)) {
      type = type.Reference(DW_AT_signature);
      peeled.is_lost = !type;
    } else if (tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
               tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type) {
      peeled.is_lost = type.HasOwn(DW_AT_type) && !type.type();
      type = type.type();
    } else {
      break;
    }
  }
  peeled.die = type;
  return peeled;
}

std::optional<uint64_t> SizeOf(const Die& type) {
  uint64_t count = 1;
  Die die = Peel(type).die;
  for (int i = 0; i < kMaxDepth; ++i, die = Peel(die.type()).die) {
    if (const std::optional<uint64_t> size = die.Number(DW_AT_byte_size)) return count * *size;
    switch (die.tag()) {
      case DW_TAG_ptr_to_member_type:
        return count * (Peel(die.type()).die.tag() == DW_TAG_subroutine_type ? 16 : 8);
      case DW_TAG_pointer_type:
      case DW_TAG_reference_type:
      case DW_TAG_rvalue_reference_type:
        return count * 8;
      case DW_TAG_unspecified_type:
        return die.name() == "decltype(nullptr)" ? std::optional(count * 8) : std::nullopt;
      case DW_TAG_array_type:
        for (const uint64_t dimension : Dimensions(die)) count *= dimension;
        break;
      case DW_TAG_enumeration_type:
        break;
      default:
        return std::nullopt;
    }
  }
  return std::nullopt;
}

std::optional<uint64_t> BitOffsetOf(const Die& member) {
  if (const std::optional<uint64_t> bits = member.Number(DW_AT_data_bit_offset)) return bits;
  std::optional<uint64_t> bytes = 0;
  if (std::optional<Dwarf_Attribute> location = member.Attribute(DW_AT_data_member_location)) {
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    bytes = member.Number(DW_AT_data_member_location);
    if (!bytes && dwarf_getlocation(&*location, &operations, &count) == 0 && count == 1 &&
        operations->atom == DW_OP_plus_uconst) {
      bytes = operations->number;
    }
  }
  if (!bytes || member.Number(DW_AT_virtuality).value_or(0) != 0) return std::nullopt;
  // Before DWARF 5, counted from the top of its storage.
  const std::optional<uint64_t> from_top = member.Number(DW_AT_bit_offset);
  if (!from_top) return 8 * *bytes;
  const uint64_t storage =
      member.Number(DW_AT_byte_size).value_or(SizeOf(member.type()).value_or(0));
  return 8 * (*bytes + storage) - *from_top - member.Number(DW_AT_bit_size).value_or(0);
}

bool IsDataMember(const Die& child) {
  return child.tag() == DW_TAG_member && !child.HasOwn(DW_AT_declaration);
}

bool IsTextCharacter(const Die& type) {
  const Die die = Peel(type).die;
  return die.tag() == DW_TAG_base_type && (die.name() == "char" || die.name() == "char8_t");
}

Die DwarfTypes::Defined(const Die& type) {
  if (!type.IsRecord() || !type.HasOwn(DW_AT_declaration)) return type;
  // Clang leaves the parts of std::string to the library, and its layout is known without them.
  if (type.name() == "allocator<char>" ||
      index_.Parent(type).name().starts_with("basic_string<char,"))
    return type;
  const auto [found, is_new] = definitions_.try_emplace(type.id());
  // In C, structs of one name in two units need not be the same.
  if (is_new && !type.IsInC()) found->second = index_.FindDefinition(type);
  return found->second ? found->second : type;
}

abi::TypeKey DwarfTypes::Describe(const Die& type, int hops) {
  const Die die = Peel(type).die;
  if (depth_ > kMaxDepth) return table_.AddType({});
  if (const auto found = known_.find({die.id(), hops}); found != known_.end()) return found->second;
  ++depth_;
  abi::TypeKey key = 0;
  if (die.tag() == DW_TAG_reference_type || die.tag() == DW_TAG_rvalue_reference_type) {
    key = DescribePointer(die.type(), PointerUse::kReference, hops);
  } else if (die.tag() == DW_TAG_pointer_type) {
    const bool is_text = IsTextCharacter(die.type()) && Peel(die.type()).is_const;
    key = DescribePointer(die.type(), is_text ? PointerUse::kText : PointerUse::kPlain, hops);
  } else if (die.IsRecord()) {
    key = DescribeLibraryType(*this, die, hops);
  }
  if (key == 0) key = table_.AddType(DescribeAnew(Defined(die), hops));
  --depth_;
  return known_[{die.id(), hops}] = key;
}

abi::Type DwarfTypes::DescribeAnew(const Die& type, int hops) {
  const std::optional<uint64_t> size = SizeOf(type);
  if (!size) return {};
  switch (type.tag()) {
    case DW_TAG_base_type:
      return DescribeBase(type, table_);
    case DW_TAG_enumeration_type:
      return DescribeEnum(type);
    case DW_TAG_array_type:
      return DescribeArray(type, hops);
    case DW_TAG_unspecified_type:
      return {.kind = TypeKind::kPointer, .size = 8};
    case DW_TAG_ptr_to_member_type: {
      abi::Type offset{.kind = TypeKind::kSigned, .size = 8};
      if (size == 8) return offset;
      return {.kind = TypeKind::kStruct,
              .size = 16,
              .members = {{"function", DescribePointer({}, PointerUse::kPlain, 0)},
                          {"adjustment", table_.AddType(offset), 64}}};
    }
    default:
      break;
  }
  if (!type.IsRecord()) return {};
  abi::Type record{.kind = type.tag() == DW_TAG_union_type ? TypeKind::kUnion : TypeKind::kStruct,
                   .size = *size};
  size_t classes = 0;
  AddMembers(record, type, 0, hops, {}, classes);
  if (record.members.size() > kMaxMembers || classes > kMaxClasses) {
    record.members.resize(std::min(record.members.size(), kMaxMembers));
    record.members.push_back({"more", table_.AddType({})});
  }
  return record;
}

abi::Type DwarfTypes::DescribeArray(const Die& type, int hops) {
  const std::vector<uint64_t> counts = Dimensions(type);
  abi::Type array;
  abi::TypeKey element = Describe(type.type(), hops);
  uint64_t stride = SizeOf(type.type()).value_or(0);
  bool is_text = IsTextCharacter(type.type()) && !type.Flag(DW_AT_GNU_vector);
  for (auto count = counts.rbegin(); count != counts.rend(); ++count) {
    array = {.kind = TypeKind::kArray,
             .is_text = std::exchange(is_text, false),
             .size = stride * *count,
             .element = element,
             .count = *count,
             .stride = stride};
    element = table_.AddType(array);
    stride = array.size;
  }
  return array;
}

abi::TypeKey DwarfTypes::DescribePointer(const Die& pointee, PointerUse use, int hops) {
  const Peeled target = Peel(pointee);
  // Reading a device's register can change it.
  bool follows = hops > 0 && target.die && !target.is_volatile;
  if (use == PointerUse::kPlain) {
    follows = follows && follows_plain_pointers_ &&
              (IsTextCharacter(pointee) || (target.die.IsRecord() && hops >= kMaxHops - 1));
  }
  const abi::TypeKey element = follows ? Describe(pointee, hops - 1) : 0;
  if (!follows ||
      (table_.TypeOf(element).kind == TypeKind::kOpaque && target.die.tag() != DW_TAG_base_type))
    return table_.AddType({.kind = TypeKind::kPointer, .size = 8});
  return table_.AddType({.kind = TypeKind::kPointer,
                         .detail = static_cast<uint8_t>(use),
                         .size = 8,
                         .element = element});
}

// The members of bases and of unnamed structs and unions count as the class's own.
void DwarfTypes::AddMembers(abi::Type& type, const Die& record, uint64_t bit_offset, int hops,
                            const Die& base, size_t& classes) {
  if (++classes > kMaxClasses) return;
  const std::string own_name = WithoutTemplateArguments(record.name());
  const auto add = [&](abi::Member member) {
    if (base && std::ranges::count(type.members, member.name, &abi::Member::name) != 0)
      member.name = own_name + "::" + member.name;
    type.members.push_back(std::move(member));
  };
  if (base) {
    abi::TypeKey whole = DescribeLibraryType(*this, record, hops);
    if (whole == 0 && record.HasOwn(DW_AT_declaration)) whole = table_.AddType({});
    if (whole != 0) return add({own_name, whole, bit_offset});
  }
  if (depth_ > kMaxDepth) return;
  ++depth_;
  // Which member of a union is in use is unknown, so none of its pointers is followed.
  if (record.tag() == DW_TAG_union_type) hops = 0;
  const size_t first = type.members.size();
  for (const Die& child : record.Children()) {
    const bool is_base = child.tag() == DW_TAG_inheritance;
    if (type.members.size() > kMaxMembers || classes > kMaxClasses) break;
    if ((!is_base && !IsDataMember(child)) || child.name().starts_with("_vptr")) continue;
    const std::optional<uint64_t> offset = BitOffsetOf(child);
    const Die inner = Peel(child.type()).die;
    if (is_base && IsEmptyClass(Defined(inner))) continue;
    if (!offset) {
      add({WithoutTemplateArguments((is_base ? inner : child).name()), table_.AddType({})});
    } else if (is_base || (child.name().empty() && inner.IsRecord())) {
      AddMembers(type, Defined(inner), bit_offset + *offset, hops, is_base ? inner : Die(),
                 classes);
    } else if (!child.name().empty()) {
      std::string_view name = child.name();
      // GCC's name for what a lambda captures.
      if (name.starts_with("__") &&
          (record.name().empty() || record.name().starts_with("<lambda")) &&
          !child.HasOwn(DW_AT_accessibility) && record.tag() == DW_TAG_structure_type &&
          std::ranges::any_of(record.Children(),
                              [](const Die& one) { return one.name() == "operator()"; })) {
        name.remove_prefix(2);
      }
      // A member hides one of a base, which then goes by its longer name.
      for (abi::Member& hidden : std::span(type.members).subspan(first)) {
        if (hidden.name == name) hidden.name = "base::" + hidden.name;
      }
      add({std::string(name), Describe(child.type(), hops), bit_offset + *offset,
           static_cast<uint32_t>(child.Number(DW_AT_bit_size).value_or(0))});
    }
  }
  --depth_;
}

const Value& DwarfTypes::ValueOf(const Die& type) {
  const auto [known, is_new] = values_.try_emplace(type.id());
  if (is_new) known->second = {"", Name(type), Describe(type), LayoutOf(*this, type)};
  return known->second;
}

std::string DwarfTypes::Name(const Die& type, int depth) {
  if (!type) return "void";
  if (depth > 12) return "...";
  const auto inner = [&] { return Name(type.type(), depth + 1); };
  const auto binds = [](const std::string& name) {
    return name.ends_with('*') || name.ends_with('&');
  };
  const auto parameters = [&](const Die& function) {
    std::string list;
    for (const Die& child : function.Children()) {
      list += list.empty() ? "" : ", ";
      if (list.size() > kMaxTypeName) return "(" + list + "...)";
      list += child.tag() == DW_TAG_formal_parameter ? Name(child.type(), depth + 4) : "...";
    }
    return "(" + list + ")";
  };
  const auto pointing = [&](const std::string& mark) {
    const Die target = type.type();
    if (target.tag() == DW_TAG_subroutine_type)
      return fmt::format("{} ({}){}", Name(target.type(), depth + 1), mark, parameters(target));
    const std::string name = inner();
    return name + (binds(name) ? "" : " ") + mark;
  };
  switch (type.tag()) {
    case DW_TAG_pointer_type:
      return pointing("*");
    case DW_TAG_reference_type:
      return pointing("&");
    case DW_TAG_rvalue_reference_type:
      return pointing("&&");
    case DW_TAG_ptr_to_member_type:
      return pointing(Name(type.Reference(DW_AT_containing_type), depth + 1) + "::*");
    case DW_TAG_const_type:
    case DW_TAG_volatile_type: {
      const std::string word = type.tag() == DW_TAG_const_type ? "const" : "volatile";
      std::string name = inner();
      if (name.ends_with('&')) return name;
      return binds(name) ? name + word : word + " " + name;
    }
    case DW_TAG_restrict_type:
      return inner();
    case DW_TAG_atomic_type:
      return "_Atomic(" + inner() + ")";
    case DW_TAG_subroutine_type:
      return inner() + " " + parameters(type);
    case DW_TAG_array_type: {
      std::string name = inner();
      for (const uint64_t count : Dimensions(type)) name += fmt::format("[{}]", count);
      return name;
    }
    case DW_TAG_base_type:
      return std::string(UsualName(type.name()));
    default:
      break;
  }
  const Die named = type.HasOwn(DW_AT_signature) ? type.Reference(DW_AT_signature) : type;
  std::string name = index_.QualifiedName(named);
  if (name.size() > kMaxTypeName) name = WithoutTemplateArguments(name) + "<...>";
  if (!type.IsInC()) return name;
  if (type.tag() == DW_TAG_enumeration_type) return "enum " + name;
  if (!type.IsRecord()) return name;
  return (type.tag() == DW_TAG_union_type ? "union " : "struct ") + name;
}

}  // namespace weft::functions
