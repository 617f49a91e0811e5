// From an address in a file to functions and lines.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

struct Dwfl_Module;

namespace weft::sdt {

struct SourcePlace {
  std::string function;
  std::string file;
  uint32_t line = 0;
};

// libdwfl's own look-ups search the symbols one by one, need .debug_aranges, which Clang leaves
// out, and miss functions that are defined within a namespace's entry.
class SourcePlaces {
 public:
  explicit SourcePlaces(Dwfl_Module* module);

  // The calls that are inlined there, innermost first, and then the function. Never empty.
  // The code of a probe may have no line, and then gets that of its function's declaration.
  std::vector<SourcePlace> At(uint64_t address, bool is_probe);

 private:
  struct Range {
    uint64_t begin;
    uint64_t end;
    uint64_t owner;  // A symbol's index, or the offset of a unit's or a function's entry.
  };
  using Ranges = std::vector<Range>;  // By their beginnings.
  class Collector;

  static const Range* Find(const Ranges& ranges, uint64_t address);
  std::string SymbolAt(uint64_t address) const;

  Dwfl_Module* module_;
  Ranges symbols_;
  Ranges units_;
  std::unordered_map<uint64_t, Ranges> functions_;  // By unit, from when it is first needed.
};

}  // namespace weft::sdt
