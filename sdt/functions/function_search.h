// Finds a binary's functions by name.
#pragma once

#include <string>

#include "functions/binary.h"
#include "functions/names.h"

namespace weft::functions {

// One piece of code that answers to a name.
struct Function {
  std::string name;  // Of its events.
  std::string_view symbol;
  uint64_t address = 0;
  SymbolParts::Kind kind = SymbolParts::Kind::kWhole;
  uint64_t resolver = 0;  // If it is a candidate of an ifunc.
  std::string why_not;
};

// Whether a glob names a function that has no symbol.
bool GlobNames(std::string_view glob, const std::string& name);

// By symbol, with or without its version and suffixes; by qualified name, with or without template
// arguments; or by that and its parameters' types. No address comes twice, and an ifunc stands for
// all that its resolver chooses from.
std::vector<Function> FindFunctions(const Binary& binary, std::string_view glob);

// What an ifunc's resolver chooses from.
std::vector<uint64_t> CandidatesOf(const Binary& binary, const Symbol& ifunc);

// Up to five names that the user may have meant.
std::vector<std::string> NearNames(std::span<const std::string> names, std::string_view wanted);

}  // namespace weft::functions
