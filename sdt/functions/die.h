// One entry of debug information. A missing or damaged one is null, and answers as if empty.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <optional>
#include <string_view>
#include <vector>

namespace weft::functions {

class Die {
 public:
  Die() = default;
  explicit Die(const Dwarf_Die& raw) : raw_(raw) {}

  explicit operator bool() const { return raw_.addr != nullptr; }
  const void* id() const { return raw_.addr; }
  Dwarf_Die* raw() const { return &raw_; }
  int tag() const { return *this ? dwarf_tag(&raw_) : 0; }
  bool IsRecord() const {
    return tag() == DW_TAG_structure_type || tag() == DW_TAG_class_type ||
           tag() == DW_TAG_union_type;
  }

  // These also look at what it is an instance or the definition of.
  std::optional<Dwarf_Attribute> Attribute(unsigned name) const {
    Dwarf_Attribute found;
    if (!*this || dwarf_attr_integrate(&raw_, name, &found) == nullptr) return std::nullopt;
    return found;
  }
  std::optional<uint64_t> Number(unsigned name) const {
    Dwarf_Word value = 0;
    auto found = Attribute(name);
    return found && dwarf_formudata(&*found, &value) == 0 ? std::optional(value) : std::nullopt;
  }
  bool Flag(unsigned name) const {
    bool value = false;
    auto found = Attribute(name);
    return found && dwarf_formflag(&*found, &value) == 0 && value;
  }
  std::string_view Text(unsigned name) const {
    auto found = Attribute(name);
    const char* text = found ? dwarf_formstring(&*found) : nullptr;
    return text != nullptr ? text : "";
  }
  Die Reference(unsigned name) const {
    Dwarf_Die target;
    auto found = Attribute(name);
    return found && dwarf_formref_die(&*found, &target) != nullptr ? Die(target) : Die();
  }
  std::string_view name() const { return Text(DW_AT_name); }
  Die type() const { return Reference(DW_AT_type); }

  bool HasOwn(unsigned name) const { return *this && dwarf_hasattr(&raw_, name) != 0; }
  // What it is an instance of, or itself.
  Die Origin() const {
    return HasOwn(DW_AT_abstract_origin) ? Reference(DW_AT_abstract_origin) : *this;
  }

  Die Unit() const {
    Dwarf_Die unit;
    return *this && dwarf_diecu(&raw_, &unit, nullptr, nullptr) != nullptr ? Die(unit) : Die();
  }
  // Its unit's.
  int Language() const { return dwarf_srclang(Unit().raw()); }
  bool IsInC() const {
    constexpr int kC17 = 0x2c;
    const int language = Language();
    return language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11 ||
           language == DW_LANG_C || language == kC17;
  }

  std::vector<Die> Children() const {
    std::vector<Die> children;
    Dwarf_Die child;
    if (!*this || dwarf_child(&raw_, &child) != 0) return children;
    do children.emplace_back(child);
    while (dwarf_siblingof(&child, &child) == 0);
    return children;
  }

 private:
  mutable Dwarf_Die raw_{};
};

}  // namespace weft::functions
