#include "sdt/source_places.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>

#include "sdt/demangle.h"

namespace weft::sdt {
namespace {

constexpr int kMaxNesting = 200;

const char* TextOf(Dwarf_Die& die, int name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

Dwarf_Word NumberOf(Dwarf_Die& die, int name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  return dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &number) == 0 ? number : 0;
}

// "Store::lookup", from a symbol.
std::string PlainFunctionName(const char* symbol) {
  // A version, or a compiler's suffix for a part or a clone.
  std::string name = symbol;
  for (const char* suffix :
       {"@", ".cold", ".part.", ".isra.", ".constprop.", ".llvm.", ".lto_priv."})
    name.resize(std::min(name.size(), name.find(suffix)));
  if (!name.starts_with("_Z")) return name;
  name = Demangle(name);
  // The parameters are the last thing in parentheses.
  size_t end = name.rfind(')');
  if (end == std::string::npos) return name;
  for (int depth = 1; depth > 0 && end > 0;) {
    --end;
    depth += name[end] == ')' ? 1 : name[end] == '(' ? -1 : 0;
  }
  name.resize(end);
  if (!name.ends_with('>')) return name;
  // Only a template's symbol has the type of its result.
  size_t begin = 0;
  int depth = 0;
  for (size_t i = 0; i < std::min(name.size(), name.find("operator")); ++i) {
    if (name[i] == '<' || name[i] == '(' || name[i] == '{') ++depth;
    if (name[i] == '>' || name[i] == ')' || name[i] == '}') --depth;
    if (name[i] == ' ' && depth == 0) begin = i + 1;
  }
  return name.substr(begin);
}

std::string FunctionName(Dwarf_Die& die) {
  const char* symbol = TextOf(die, DW_AT_linkage_name);
  if (symbol != nullptr && std::string_view(symbol).starts_with("_Z"))
    return PlainFunctionName(symbol);
  const char* name = TextOf(die, DW_AT_name);
  return name != nullptr ? name : "";
}

// Adds the inlined calls under `parent` that hold `address`, outermost first.
void FindInlined(Dwarf_Die parent, uint64_t address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  int depth = 0;
  for (int status = dwarf_child(&parent, &child); status == 0 && depth < kMaxNesting;) {
    const int tag = dwarf_tag(&child);
    if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) ||
        dwarf_haspc(&child, address) != 1) {
      status = dwarf_siblingof(&child, &child);
      continue;
    }
    if (tag == DW_TAG_inlined_subroutine) calls.push_back(child);
    parent = child;
    status = dwarf_child(&parent, &child);
    ++depth;
  }
}

SourcePlace PlaceIn(Dwarf_Die& unit, Dwarf_Die& die, int file_attribute, int line_attribute) {
  SourcePlace place{.line = static_cast<uint32_t>(NumberOf(die, line_attribute))};
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) == 0) {
    const char* file = dwarf_filesrc(files, NumberOf(die, file_attribute), nullptr, nullptr);
    if (file != nullptr) place.file = file;
  }
  return place;
}

}  // namespace

class SourcePlaces::Collector {
 public:
  void Add(const Range& range) {
    // Linkers leave the ranges of what they dropped at 0.
    if (range.begin != 0 && range.begin < range.end) ranges_.push_back(range);
  }

  void Add(Dwarf_Die& die) {
    Dwarf_Addr base = 0;
    Range range{.owner = dwarf_dieoffset(&die)};
    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(&die, next, &base, &range.begin, &range.end)) > 0;)
      Add(range);
  }

  void AddFunctions(Dwarf_Die& parent, int depth = 0) {
    Dwarf_Die child;
    if (depth > kMaxNesting || dwarf_child(&parent, &child) != 0) return;
    do {
      if (dwarf_tag(&child) == DW_TAG_subprogram) Add(child);
      AddFunctions(child, depth + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
  }

  Ranges Take() {
    std::ranges::sort(ranges_, {},
                      [](const Range& one) { return std::pair(one.begin, one.owner); });
    return std::move(ranges_);
  }

 private:
  Ranges ranges_;
};

SourcePlaces::SourcePlaces(Dwfl_Module* module) : module_(module) {
  Collector symbols;
  for (int i = 0, count = dwfl_module_getsymtab(module); i < count; ++i) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    if (dwfl_module_getsym_info(module, i, &symbol, &address, nullptr, nullptr, nullptr) !=
            nullptr &&
        GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF) {
      symbols.Add({address, address + symbol.st_size, static_cast<uint64_t>(i)});
    }
  }
  symbols_ = symbols.Take();

  Collector units;
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;)
    units.Add(*unit);
  units_ = units.Take();
}

const SourcePlaces::Range* SourcePlaces::Find(const Ranges& ranges, uint64_t address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, &Range::begin);
  return after != ranges.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

std::string SourcePlaces::SymbolAt(uint64_t address) const {
  const Range* range = Find(symbols_, address);
  if (range == nullptr) return "";
  GElf_Sym symbol;
  GElf_Addr unused = 0;
  return PlainFunctionName(dwfl_module_getsym_info(module_, static_cast<int>(range->owner), &symbol,
                                                   &unused, nullptr, nullptr, nullptr));
}

std::vector<SourcePlace> SourcePlaces::At(uint64_t address, bool is_probe) {
  std::vector<SourcePlace> places(1);
  std::string function = SymbolAt(address);
  Dwarf_Addr bias = 0;
  Dwarf* dwarf = dwfl_module_getdwarf(module_, &bias);
  address -= bias;
  const Range* unit_range = Find(units_, address);
  Dwarf_Die unit;
  if (unit_range != nullptr && dwarf_offdie(dwarf, unit_range->owner, &unit) != nullptr) {
    Dwarf_Line* line = dwarf_getsrc_die(&unit, address);
    int number = 0;
    if (const char* file = dwarf_linesrc(line, nullptr, nullptr);
        file != nullptr && dwarf_lineno(line, &number) == 0) {
      places[0] = {.file = file, .line = static_cast<uint32_t>(number)};
    }

    // With split DWARF, the entries are in a file of their own.
    Dwarf_Die entries{};
    dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &entries, nullptr, nullptr, nullptr);
    if (entries.addr == nullptr) entries = unit;
    const auto [functions, is_new] = functions_.try_emplace(unit_range->owner);
    if (is_new) {
      Collector collector;
      collector.AddFunctions(entries);
      functions->second = collector.Take();
    }
    const Range* range = Find(functions->second, address);
    Dwarf_Die outermost;
    if (range != nullptr &&
        dwarf_offdie(dwarf_cu_getdwarf(entries.cu), range->owner, &outermost) != nullptr) {
      std::vector<Dwarf_Die> calls;
      FindInlined(outermost, address, calls);
      Dwarf_Die& innermost = calls.empty() ? outermost : calls.back();
      if (is_probe && places[0].line == 0)
        places[0] = PlaceIn(unit, innermost, DW_AT_decl_file, DW_AT_decl_line);
      for (; !calls.empty(); calls.pop_back()) {
        places.back().function = FunctionName(calls.back());
        places.push_back(PlaceIn(unit, calls.back(), DW_AT_call_file, DW_AT_call_line));
      }
      if (function.empty()) function = FunctionName(outermost);
    }
  }
  places.back().function = std::move(function);
  return places;
}

}  // namespace weft::sdt
