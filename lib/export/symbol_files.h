// LTTng's events name a function by its address, and a Weft trace has names instead. So each
// function is given an address, and these files lead tools from it back to the name.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::exporting {

constexpr uint64_t AddressOfFunction(uint64_t index) { return 0x400000 + 16 * index; }

// The list that `nm` would print.
std::string SymbolList(const std::vector<std::string>& names);

// An ELF executable with a symbol table and no code.
std::string SymbolElf(const std::vector<std::string>& names);

}  // namespace weft::exporting
