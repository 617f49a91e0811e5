// Fits a declaration that the user has typed to the function that it names.
#pragma once

#include "functions/code_map.h"
#include "functions/function_search.h"
#include "functions/signature.h"

namespace weft::functions {

// These take declarations as text, from the user, the demangler or Signature::Text.
std::string_view DeclaredName(std::string_view declaration);
// Without `this`.
size_t CountParameters(std::string_view declaration);
// Whether they spell the same types, whatever the names and the order of the words.
bool HaveSameParameters(std::string_view typed, std::string_view known, bool known_has_names);

// Gives the user's names and types to what debug information has placed.
void Overlay(const Signature& typed, Signature& described);

// Places a prototype without debug information. A symbol does not say whether its function takes
// `this`, so `remarks` gets what was concluded, and it is an error if nothing can be.
Result<Signature> PlaceTyped(const Prototype& prototype, const Binary& binary,
                             const Function& function, const CodeMap& code,
                             probes::ProbeTable& table, std::vector<std::string>& remarks);

}  // namespace weft::functions
