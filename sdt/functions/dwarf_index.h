// Finds things in debug information, and reads only the units that it must.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>

#include "base/result.h"
#include "functions/die.h"
#include "functions/split_package.h"

namespace weft::functions {

class DwarfIndex {
 public:
  explicit DwarfIndex(Binary& binary);

  // The function that starts there, or null. Among folded twins, the one with this symbol.
  Result<Die> FunctionAt(uint64_t address, std::string_view symbol);
  // How many times it has been inlined: anywhere, or if that would take long, in its own unit.
  size_t InlinedCopies(const Die& function);
  bool counts_all_copies() const { return counts_all_copies_; }
  // Each function that has been inlined anywhere, once for each unit, with the number of copies.
  void ForEachInlined(const std::function<void(const Die&, size_t)>& visit);
  // Whether its unit describes types at all, which one built with -g1 does not.
  bool HasTypes(const Die& die) { return ContentsOf(die.Unit()).has_types; }

  // The namespace, class or function around it, or null.
  Die Parent(const Die& die);
  // With the namespaces and classes around it.
  std::string QualifiedName(const Die& die);
  // The name of the outermost namespace around it, or empty.
  std::string_view OutermostNamespace(const Die& die);
  // Of a class that is only declared in its own unit. Null if no unit has it.
  Die FindDefinition(const Die& declaration);

 private:
  struct Scope {
    Die die;
    const void* last;  // Its last descendant.
    size_t parent;
  };
  struct Contents {
    std::vector<Scope> scopes;  // In the order of the file.
    std::multimap<uint64_t, Die> functions;
    std::unordered_map<const void*, std::pair<Die, size_t>> inlined;
    bool has_types = false;
  };
  struct UnitRange {
    uint64_t begin, end;
    Dwarf_CU* unit;
    size_t order;
  };

  // The unit's entries, which split DWARF keeps in another file.
  Result<Die> Root(Dwarf_CU* unit);
  Contents& ContentsOf(const Die& unit);
  const void* Walk(const Die& parent, size_t scope, int depth, Contents& contents);

  void NoteClasses(const Die& scope, int depth);

  Binary& binary_;
  std::optional<SplitPackage> package_;
  bool counts_all_copies_ = false;
  std::optional<std::map<std::pair<std::string_view, uint64_t>, size_t>> copies_;
  std::vector<Dwarf_CU*> units_;
  std::vector<UnitRange> ranges_;
  std::unordered_map<const void*, Contents> contents_;
  size_t units_with_classes_noted_ = 0;
  std::unordered_multimap<std::string_view, Die> classes_;
};

}  // namespace weft::functions
