// Turns DWARF's types into the descriptors that the compiler plugin makes of the same source, so
// that attached and compiled-in probes give the same events.
#pragma once

#include <map>

#include "functions/dwarf_index.h"
#include "functions/signature.h"

namespace weft::functions {

inline constexpr int kMaxHops = 3;  // Pointers in a row that are followed.

// A type without its typedefs and qualifiers.
struct Peeled {
  Die die;               // Null for void.
  bool is_lost = false;  // It is null because a reference leads nowhere.
  bool is_const = false;
  bool is_volatile = false;
  uint64_t alignment = 0;  // If it is stated.
};
Peeled Peel(Die type);

std::optional<uint64_t> SizeOf(const Die& type);
// Of a member or a base, in bits. Nothing for a virtual base.
std::optional<uint64_t> BitOffsetOf(const Die& member);
bool IsDataMember(const Die& child);
bool IsTextCharacter(const Die& type);

class DwarfTypes {
 public:
  // Unless `follows_plain_pointers`, nothing is said of what those lead to.
  DwarfTypes(DwarfIndex& index, probes::ProbeTable& table, bool follows_plain_pointers)
      : index_(index), table_(table), follows_plain_pointers_(follows_plain_pointers) {}

  abi::TypeKey Describe(const Die& type, int hops = kMaxHops);
  abi::TypeKey DescribePointer(const Die& pointee, abi::PointerUse use, int hops);
  // Without a name or a place.
  const Value& ValueOf(const Die& type);
  // `type` itself, unless it is a class that only another unit defines.
  Die Defined(const Die& type);

  DwarfIndex& index() const { return index_; }
  probes::ProbeTable& table() const { return table_; }

 private:
  // As in the source.
  std::string Name(const Die& type, int depth = 0);
  abi::Type DescribeAnew(const Die& type, int hops);
  abi::Type DescribeArray(const Die& type, int hops);
  void AddMembers(abi::Type& type, const Die& record, uint64_t bit_offset, int hops,
                  const Die& base, size_t& classes);

  DwarfIndex& index_;
  probes::ProbeTable& table_;
  bool follows_plain_pointers_;
  int depth_ = 0;
  std::map<std::pair<const void*, int>, abi::TypeKey> known_;
  std::unordered_map<const void*, Die> definitions_;
  std::unordered_map<const void*, Value> values_;
};

// In dwarf_library_types.cpp: 0 unless `record` is one of the C++ library's own classes.
abi::TypeKey DescribeLibraryType(DwarfTypes& types, const Die& record, int hops);

// In dwarf_layout.cpp.
isa::Layout LayoutOf(DwarfTypes& types, const Die& type);

}  // namespace weft::functions
