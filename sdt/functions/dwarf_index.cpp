#include "functions/dwarf_index.h"

#include <algorithm>

#include "functions/names.h"

namespace weft::functions {
namespace {

constexpr size_t kNoScope = SIZE_MAX;
constexpr int kMaxDepth = 200;
// Any number of entries can share one list of ranges, so the size of the file does not bound these.
constexpr size_t kMaxFunctionRanges = 64;
constexpr size_t kSpareUnitRanges = 1 << 20;

// Reading so much takes some tens of milliseconds.
constexpr uint64_t kSmallInformation = 2 << 20;
constexpr size_t kFewSplitUnits = 16;

// The same for a function's descriptions in all units.
std::pair<std::string_view, uint64_t> Identity(const Die& declaration) {
  const std::string_view symbol = declaration.Text(DW_AT_linkage_name);
  if (!symbol.empty()) return {symbol, 0};
  const bool is_shared_name =
      declaration.Flag(DW_AT_external) && declaration.Flag(DW_AT_prototyped);
  return {declaration.name(), is_shared_name ? 0 : declaration.Number(DW_AT_decl_line).value_or(0)};
}

// Takes those that it reads from `allowance`.
template <typename Visit>
void ForEachRange(const Die& die, size_t& allowance, Visit visit) {
  Dwarf_Addr base = 0, begin = 0, end = 0;
  for (ptrdiff_t next = 0;
       allowance > 0 && (next = dwarf_ranges(die.raw(), next, &base, &begin, &end)) > 0;
       --allowance) {
    // Code that the linker has dropped is at 0 or 1, or at the very top.
    if (begin > 1 && begin < end) visit(begin, end);
  }
}

// Instances and definitions lead back to one declaration.
Die Declaration(Die die) {
  for (int i = 0; i < 8; ++i) {
    if (die.HasOwn(DW_AT_abstract_origin)) {
      die = die.Origin();
    } else if (die.HasOwn(DW_AT_specification)) {
      die = die.Reference(DW_AT_specification);
    } else if (die.HasOwn(DW_AT_signature) && !die.HasOwn(DW_AT_name)) {
      die = die.Reference(DW_AT_signature);
    } else {
      break;
    }
  }
  return die;
}

}  // namespace

DwarfIndex::DwarfIndex(Binary& binary) : binary_(binary) {
  Dwarf* dwarf = binary.dwarf();
  if (dwarf == nullptr) return;
  Dwarf_Off size = 0;
  for (Dwarf_Off next = 0;
       dwarf_nextcu(dwarf, size, &next, nullptr, nullptr, nullptr, nullptr) == 0;)
    size = next;
  size_t split_units = 0;
  size_t allowance = kSpareUnitRanges + size / 8 + binary.functions().size();
  for (Dwarf* file : {dwarf, dwarf_getalt(dwarf)}) {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die root;
    uint8_t type = 0;
    while (file != nullptr &&
           dwarf_get_units(file, unit, &unit, nullptr, &type, &root, nullptr) == 0) {
      split_units += type == DW_UT_skeleton ? 1 : 0;
      units_.push_back(unit);
      if (root.addr == nullptr) continue;
      ForEachRange(Die(root), allowance, [&](uint64_t begin, uint64_t end) {
        ranges_.push_back({begin, end, unit, units_.size()});
      });
    }
  }
  // The first unit comes last among equals, as it is the one whose copy linkers keep.
  std::ranges::sort(ranges_, {},
                    [](const UnitRange& range) { return std::pair(range.begin, ~range.order); });
  counts_all_copies_ = size <= kSmallInformation && split_units <= kFewSplitUnits;
}

Result<Die> DwarfIndex::Root(Dwarf_CU* unit) {
  uint8_t type = 0;
  Dwarf_Die root{};
  Dwarf_Die split{};
  if (dwarf_cu_info(unit, nullptr, &type, &root, &split, nullptr, nullptr, nullptr) != 0)
    return Die();
  if (type != DW_UT_skeleton) return Die(root);
  if (split.addr != nullptr) return Die(split);
  if (!package_) package_.emplace(binary_.OpenPackage());
  if (const Die packaged = package_->UnitOf(unit)) return packaged;
  const Die skeleton(root);
  return Fail(
      "its debug information is in {}{}, which is missing or of another build; restore that, or "
      "put this build's package at {}.dwp",
      skeleton.Text(DW_AT_dwo_name), skeleton.Text(DW_AT_GNU_dwo_name), binary_.path());
}

const void* DwarfIndex::Walk(const Die& parent, size_t scope, int depth, Contents& contents) {
  const void* last = parent.id();
  if (depth > kMaxDepth) return last;
  for (const Die& die : parent.Children()) {
    last = die.id();
    const int tag = die.tag();
    contents.has_types |= tag == DW_TAG_base_type || tag == DW_TAG_pointer_type ||
                          tag == DW_TAG_formal_parameter || tag == DW_TAG_imported_unit;
    if (tag == DW_TAG_subprogram && (die.HasOwn(DW_AT_low_pc) || die.HasOwn(DW_AT_ranges))) {
      size_t allowance = kMaxFunctionRanges;
      ForEachRange(die, allowance,
                   [&](uint64_t begin, uint64_t) { contents.functions.emplace(begin, die); });
    } else if (tag == DW_TAG_inlined_subroutine) {
      const Die inlined = Declaration(die);
      ++contents.inlined.try_emplace(inlined.id(), inlined, 0).first->second.second;
    }
    if (dwarf_haschildren(die.raw()) <= 0) continue;
    if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) {
      last = Walk(die, scope, depth + 1, contents);
    } else if (tag == DW_TAG_namespace || die.IsRecord() ||
               (tag == DW_TAG_subprogram && !die.HasOwn(DW_AT_declaration))) {
      const size_t own = contents.scopes.size();
      contents.scopes.push_back({die, nullptr, scope});
      last = Walk(die, own, depth + 1, contents);
      contents.scopes[own].last = last;
    }
  }
  return last;
}

DwarfIndex::Contents& DwarfIndex::ContentsOf(const Die& unit) {
  const auto [found, is_new] = contents_.try_emplace(unit.id());
  if (is_new) Walk(unit, kNoScope, 0, found->second);
  return found->second;
}

Result<Die> DwarfIndex::FunctionAt(uint64_t address, std::string_view symbol) {
  Die best;
  // Units overlap where the linker has kept one of several copies.
  auto range = std::ranges::upper_bound(ranges_, address, {}, &UnitRange::begin);
  for (int tried = 0; range != ranges_.begin() && tried < 64; ++tried) {
    if (address >= (--range)->end) continue;
    WEFT_TRY_VALUE(root, Root(range->unit));
    const auto [first, last] = ContentsOf(root).functions.equal_range(address);
    for (auto found = first; found != last; ++found) {
      const Die& function = found->second;
      if (function.Text(DW_AT_linkage_name) == symbol || function.name() == symbol) return function;
      if (!best) best = function;
    }
    if (best) tried = std::max(tried, 60);
  }
  return best;
}

size_t DwarfIndex::InlinedCopies(const Die& function) {
  if (counts_all_copies_) {
    if (!copies_) {
      copies_.emplace();
      ForEachInlined([&](const Die& one, size_t copies) { (*copies_)[Identity(one)] += copies; });
    }
    const auto found = copies_->find(Identity(Declaration(function)));
    return found != copies_->end() ? found->second : 0;
  }
  const Contents& contents = ContentsOf(function.Unit());
  const auto found = contents.inlined.find(Declaration(function).id());
  return found != contents.inlined.end() ? found->second.second : 0;
}

void DwarfIndex::ForEachInlined(const std::function<void(const Die&, size_t)>& visit) {
  for (Dwarf_CU* unit : units_) {
    const Die root = Root(unit).value_or(Die());
    const bool was_read = contents_.contains(root.id());
    for (const auto& [id, inlined] : ContentsOf(root).inlined) visit(inlined.first, inlined.second);
    if (!was_read) contents_.erase(root.id());
  }
}

Die DwarfIndex::Parent(const Die& die) {
  const std::vector<Scope>& scopes = ContentsOf(die.Unit()).scopes;
  const auto after = std::ranges::lower_bound(scopes, die.id(), std::less(),
                                              [](const Scope& scope) { return scope.die.id(); });
  for (size_t i = after - scopes.begin() - 1; i != kNoScope; i = scopes[i].parent) {
    if (die.id() <= scopes[i].last) return scopes[i].die;
  }
  return {};
}

std::string DwarfIndex::QualifiedName(const Die& die) {
  std::string name(die.name().empty() ? "(unnamed)" : die.name());
  Die scope = die;
  for (int i = 0; i < kMaxDepth && (scope = Declaration(Parent(Declaration(scope)))); ++i) {
    if (scope.tag() == DW_TAG_subprogram && die.tag() != DW_TAG_subprogram) break;
    if (!scope.name().empty() && !scope.Flag(DW_AT_export_symbols))
      name = fmt::format("{}::{}", scope.name(), name);
  }
  return WithoutUnwrittenScopes(std::move(name));
}

std::string_view DwarfIndex::OutermostNamespace(const Die& die) {
  Die outermost = die;
  for (int i = 0; i < kMaxDepth; ++i) {
    const Die scope = Parent(Declaration(outermost));
    if (!scope) break;
    outermost = scope;
  }
  return outermost.tag() == DW_TAG_namespace ? outermost.name() : "";
}

void DwarfIndex::NoteClasses(const Die& scope, int depth) {
  for (const Die& die : scope.Children()) {
    const bool is_namespace = die.tag() == DW_TAG_namespace && !die.name().empty();
    if (die.IsRecord() && !die.HasOwn(DW_AT_declaration)) {
      const auto [first, last] = classes_.equal_range(die.name());
      // Most are the same class again. Enough are kept to tell namesakes apart.
      if (std::distance(first, last) < 64) classes_.emplace(die.name(), die);
    }
    if ((is_namespace || die.IsRecord()) && depth < kMaxDepth) NoteClasses(die, depth + 1);
  }
}

Die DwarfIndex::FindDefinition(const Die& declaration) {
  if (declaration.name().empty()) return {};
  const std::string wanted = QualifiedName(declaration);
  for (size_t checked = 0;;) {
    const auto [first, last] = classes_.equal_range(declaration.name());
    if (static_cast<size_t>(std::distance(first, last)) != checked) {
      checked = 0;
      for (auto found = first; found != last; ++found, ++checked) {
        if (QualifiedName(found->second) == wanted) return found->second;
      }
    }
    if (units_with_classes_noted_ == units_.size()) return {};
    NoteClasses(Root(units_[units_with_classes_noted_++]).value_or(Die()), 0);
  }
}

}  // namespace weft::functions
