// Reads units from a .dwp package, which libdw cannot before elfutils 0.191.
//
// A unit's share of each section is made into a .dwo file in memory, and libdw is given a skeleton
// that names that file.
#pragma once

#include <deque>
#include <map>

#include "functions/binary.h"
#include "functions/die.h"

namespace weft::functions {

class SplitPackage {
 public:
  explicit SplitPackage(OpenElf file);
  ~SplitPackage();

  // The entries that a skeleton stands for. Null if the package does not have them.
  Die UnitOf(Dwarf_CU* skeleton);

 private:
  struct Unit;

  Die Extract(Dwarf_CU* skeleton);

  OpenElf file_;
  std::map<std::string_view, std::string_view> sections_;
  std::map<Dwarf_CU*, Die> known_;
  std::deque<std::unique_ptr<Unit>> units_;
};

}  // namespace weft::functions
