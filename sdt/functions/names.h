// From symbols and paths to the names of events.
#pragma once

#include <string>
#include <string_view>

#include "sdt/demangle.h"

namespace weft::functions {

// What the suffixes of a symbol say of it.
struct SymbolParts {
  enum class Kind {
    kWhole,
    kClone,  // The whole function, with a calling convention of its own.
    kPart,   // Some of a function, which the rest calls.
    kCold,   // Some of a function, which the rest jumps to.
  };

  std::string_view stem;
  std::string_view suffix;
  Kind kind = Kind::kWhole;
};
SymbolParts SplitSymbol(std::string_view symbol);

using sdt::Demangle;
// "Store::get": without result, parameters and unwritten scopes.
std::string FunctionName(std::string_view stem);
// Without anonymous and the libraries' inline namespaces, and ABI tags.
std::string WithoutUnwrittenScopes(std::string name);

// "libc" for /lib/libc.so.6, and "python3.11" for /usr/bin/python3.11.
std::string ShortName(std::string_view path);

// The number of single edits between two names, or more than `limit`.
size_t EditDistance(std::string_view a, std::string_view b, size_t limit);

}  // namespace weft::functions
