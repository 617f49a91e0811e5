// The C++ library's classes, from DWARF. Numbers are taken from the names of their instances.

#include <algorithm>
#include <numeric>

#include "abi/library_layouts.h"
#include "functions/dwarf_types.h"

namespace weft::functions {
namespace {

using abi::Extent;
using abi::TypeKind;
using abi::library::Names;
using abi::library::Shape;

struct Place {
  uint64_t offset;
  Die member;
  Die type;  // Peeled.
  Die owner;
};

std::string_view TemplateName(const Die& record) {
  return record.name().substr(0, record.name().find('<'));
}

// The number that follows the last `mark` in `name`.
std::optional<uint64_t> NumberAfter(std::string_view name, std::string_view mark) {
  const size_t at = name.rfind(mark);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string rest(name.substr(at + mark.size(), 24));
  char* end = nullptr;
  const uint64_t number = std::strtoull(rest.c_str(), &end, 10);
  return end != rest.c_str() ? std::optional(number) : std::nullopt;
}

bool IsInLibrary(DwarfIndex& index, const Die& record) {
  return abi::library::IsNamespace(index.OutermostNamespace(record));
}

// Clang leaves std::string, or its parts, to the library's own debug information, but its layouts
// are fixed.
abi::TypeKey DescribeDeclaredString(DwarfTypes& types, const Die& record, int hops) {
  probes::ProbeTable& table = types.table();
  if (hops == 0) return table.AddType({});
  const std::string_view space = types.index().Parent(record).name();
  if (space == "__1") return table.AddType({.kind = TypeKind::kShortString, .size = 24});
  if (space != "__cxx11") return table.AddType({});
  return table.AddType({.kind = TypeKind::kSequence,
                        .detail = static_cast<uint8_t>(Extent::kCount),
                        .is_text = true,
                        .size = 32,
                        .element = table.AddType({.kind = TypeKind::kChar, .size = 1}),
                        .stride = 1,
                        .second = 8});
}

class LibraryType {
 public:
  LibraryType(DwarfTypes& types, const Die& record, int hops)
      : types_(types),
        table_(types.table()),
        record_(record),
        layout_(abi::library::LayoutOf(TemplateName(record))),
        hops_(hops),
        size_(SizeOf(record).value_or(0)) {
    Collect(record, 0, 0);
  }

  // 0 if the layout is not a known one.
  abi::TypeKey Describe() { return abi::library::DescribeAs(layout_.shape, *this); }

 private:
  template <typename Describer>
  friend abi::TypeKey abi::library::DescribeAs(Shape, Describer&);

  // Lists the members of the class, of its bases and of the library's helper classes in it.
  void Collect(const Die& record, uint64_t offset, int depth) {
    if (depth > 40 || places_.size() > 1000 || ++classes_ > 1000) return;
    for (const bool bases : {false, true}) {
      for (const Die& child : record.Children()) {
        const std::optional<uint64_t> bits = BitOffsetOf(child);
        if (!(bases ? child.tag() == DW_TAG_inheritance : IsDataMember(child)) || !bits) continue;
        const Die inner = Peel(child.type()).die;
        if (!bases) places_.push_back({offset + *bits / 8, child, inner, record});
        if (inner.IsRecord() && IsInLibrary(types_.index(), inner) &&
            (bases || abi::library::IsHelper(TemplateName(inner), TemplateName(record_)))) {
          Collect(types_.Defined(inner), offset + *bits / 8, depth + 1);
        }
      }
    }
  }

  template <typename Predicate>
  const Place* Find(const Names& names, Predicate accepts) const {
    const auto found = std::ranges::find_if(places_, [&](const Place& place) {
      return names.Has(place.member.name()) && accepts(place.type);
    });
    return found != places_.end() ? &*found : nullptr;
  }
  const Place* FindAny(const Names& names) const {
    return Find(names, [](const Die&) { return true; });
  }
  const Place* FindScalar(const Names& names) const {
    return Find(names, [](const Die& type) {
      return type.tag() == DW_TAG_base_type || type.tag() == DW_TAG_pointer_type;
    });
  }
  const Place* FindPointer(const Names& names) const {
    return Find(names, [](const Die& type) {
      return type.tag() == DW_TAG_pointer_type &&
             Peel(type.type()).die.tag() != DW_TAG_subroutine_type;
    });
  }

  abi::TypeKey Sequence(bool is_text) {
    const Place* data = FindPointer(layout_.value);
    const Place* extent = FindScalar(layout_.extent);
    const std::optional<uint64_t> fixed =
        TemplateName(record_) == "span" ? NumberAfter(record_.name(), ", ") : std::nullopt;
    if (data == nullptr || (extent == nullptr && !fixed)) return 0;
    const Die element = data->type.type();
    if (hops_ == 0 || Peel(element).is_volatile) return table_.AddType({.size = size_});
    Extent kind = Extent::kFixed;
    if (extent != nullptr)
      kind = extent->type.tag() == DW_TAG_pointer_type ? Extent::kEnd : Extent::kCount;
    const abi::TypeKey key = types_.Describe(element, hops_ - 1);
    uint64_t stride = table_.TypeOf(key).size;
    if (stride == 0) stride = SizeOf(types_.Defined(Peel(element).die)).value_or(0);
    return table_.AddType({.kind = TypeKind::kSequence,
                           .detail = static_cast<uint8_t>(kind),
                           .is_text = is_text && IsTextCharacter(element),
                           .size = size_,
                           .element = key,
                           .count = extent != nullptr ? 0 : *fixed,
                           .stride = stride,
                           .first = data->offset,
                           .second = extent != nullptr ? extent->offset : 0});
  }

  abi::TypeKey String() {
    if (const abi::TypeKey key = Sequence(true)) return key;
    const Place* old_abi = FindPointer(layout_.value);
    const Place* data = old_abi != nullptr ? old_abi : FindPointer(abi::library::kLongStringData);
    if (data == nullptr || !IsTextCharacter(data->type.type()) || hops_ == 0) return 0;
    if (old_abi != nullptr && data->offset == 0)
      return types_.DescribePointer(data->type.type(), abi::PointerUse::kText, hops_);
    return data->offset == 16 ? table_.AddType({.kind = TypeKind::kShortString, .size = size_}) : 0;
  }

  abi::TypeKey Path() {
    const Place* text = FindAny(layout_.value);
    return text != nullptr && text->offset == 0 ? types_.Describe(text->type, hops_) : 0;
  }

  abi::TypeKey Array() {
    if (NumberAfter(record_.name(), ", ") == 0)
      return table_.AddType({.kind = TypeKind::kFixedList, .size = size_});
    const Place* elements = FindAny(layout_.value);
    if (elements == nullptr) return 0;
    abi::Type type = table_.TypeOf(types_.Describe(elements->type, hops_));
    if (type.kind != TypeKind::kArray) return 0;
    type.kind = TypeKind::kFixedList;
    type.is_text = false;
    return table_.AddType(type);
  }

  abi::TypeKey Optional() {
    const auto is_own = [&](const Place& place, const Names& names) {
      return names.Has(place.member.name()) &&
             (place.member.name() != "_M_value" || TemplateName(place.owner) == "_Storage");
    };
    const Place* engaged = nullptr;
    const Place* value = nullptr;
    for (const Place& place : places_) {
      if (is_own(place, layout_.extent)) engaged = &place;
      if (value == nullptr && is_own(place, layout_.value)) value = &place;
    }
    if (engaged == nullptr || value == nullptr) return 0;
    return table_.AddType({.kind = TypeKind::kOptional,
                           .size = size_,
                           .element = types_.Describe(value->type, hops_),
                           .first = value->offset,
                           .second = engaged->offset});
  }

  abi::TypeKey Duration() {
    const std::optional<uint64_t> seconds = NumberAfter(record_.name(), "ratio<");
    const std::optional<uint64_t> ticks = NumberAfter(record_.name(), ", ");
    const Place* count = FindScalar(layout_.value);
    if (!seconds || ticks == 0U || count == nullptr) return 0;
    const uint64_t divisor = std::gcd(*seconds, ticks.value_or(1));
    return table_.AddType({.kind = TypeKind::kDuration,
                           .size = size_,
                           .element = types_.Describe(count->type, hops_),
                           .first = *seconds / divisor,
                           .second = ticks.value_or(1) / divisor});
  }

  abi::TypeKey Pointer(abi::PointerUse use) {
    const Place* pointer = FindPointer(layout_.value);
    if (pointer == nullptr) return 0;
    const bool is_array = record_.name().find("[]") != std::string_view::npos;
    abi::Type type =
        table_.TypeOf(types_.DescribePointer(pointer->type.type(), use, is_array ? 0 : hops_));
    type.first = pointer->offset;
    type.size = size_;
    return table_.AddType(type);
  }

  abi::TypeKey Complex() {
    const Place* first = FindScalar(layout_.value);
    if (first == nullptr) return 0;
    const abi::TypeKey part = types_.Describe(first->type, hops_);
    if (SizeOf(first->type) == size_) return part;  // It is a built-in complex number.
    return table_.AddType({.kind = TypeKind::kStruct,
                           .size = size_,
                           .members = {{"real", part}, {"imag", part, 4 * size_}}});
  }

  abi::TypeKey Tuple() {
    std::map<uint64_t, abi::Member> elements;
    for (const Place& place : places_) {
      const std::string_view owner = place.owner.name();
      const std::optional<uint64_t> index = NumberAfter(owner.substr(0, owner.find(',')), "<");
      if (index && layout_.value.Has(place.member.name())) {
        elements.try_emplace(*index,
                             abi::Member{std::to_string(*index), types_.Describe(place.type, hops_),
                                         8 * place.offset});
      }
    }
    abi::Type type{.kind = TypeKind::kStruct, .size = size_};
    for (const auto& element : elements) type.members.push_back(element.second);
    return table_.AddType(type);
  }

  abi::TypeKey SizeOnly() {
    const Place* count = Find(layout_.value, [](const Die& type) {
      return type.Number(DW_AT_encoding) == DW_ATE_unsigned && SizeOf(type) == 8;
    });
    if (count == nullptr) return 0;
    return table_.AddType(
        {.kind = TypeKind::kStruct,
         .size = size_,
         .members = {{"size", types_.Describe(count->type, 0), 8 * count->offset}}});
  }

  abi::TypeKey Wrapper() {
    if (places_.empty() && size_ == 1)
      return table_.AddType({.kind = TypeKind::kStruct, .size = size_});
    for (const Place& place : places_) {
      const int tag = place.type.tag();
      const bool is_shown = place.type.IsRecord()
                                ? TemplateName(place.type) == "duration"
                                : tag != DW_TAG_array_type && tag != DW_TAG_reference_type;
      if (is_shown && !place.member.HasOwn(DW_AT_bit_size) && SizeOf(place.type) == size_ &&
          place.owner.tag() != DW_TAG_union_type && !place.member.name().starts_with("_vptr")) {
        return types_.Describe(place.type, tag == DW_TAG_pointer_type ? 0 : hops_);
      }
    }
    return 0;
  }

  DwarfTypes& types_;
  probes::ProbeTable& table_;
  Die record_;
  abi::library::Layout layout_;
  int hops_;
  uint64_t size_;
  int classes_ = 0;
  std::vector<Place> places_;
};

}  // namespace

abi::TypeKey DescribeLibraryType(DwarfTypes& types, const Die& record, int hops) {
  if (!IsInLibrary(types.index(), record)) return 0;
  if (record.HasOwn(DW_AT_declaration)) {
    if (record.name().starts_with("basic_string<char,"))
      return DescribeDeclaredString(types, record, hops);
    // Streams and exceptions are not shown, so no other unit need be read for them.
    if (record.name().ends_with("std::char_traits<char> >") &&
        TemplateName(record) != "basic_string_view")
      return types.table().AddType({});
  }
  const Die defined = types.Defined(record);
  // pair, from_chars_result and the like.
  std::vector<Die> members = defined.Children();
  std::erase_if(members, [](const Die& child) { return !IsDataMember(child); });
  const uint64_t usual = defined.tag() == DW_TAG_class_type ? DW_ACCESS_private : DW_ACCESS_public;
  if (!members.empty() && std::ranges::none_of(members, [&](const Die& member) {
        return abi::library::IsReserved(member.name()) ||
               member.Number(DW_AT_accessibility).value_or(usual) != DW_ACCESS_public;
      })) {
    return 0;
  }
  const abi::TypeKey key = LibraryType(types, defined, hops).Describe();
  if (key == 0 && record.name().starts_with("basic_string<char,"))
    return DescribeDeclaredString(types, record, hops);
  return key != 0 ? key : types.table().AddType({});
}

}  // namespace weft::functions
