#pragma once

#include "clang-plugin/options.h"

namespace weft::plugin {

// Adds the patterns of a list= file. docs/building.md gives its form.
llvm::Error ReadSelectionList(llvm::StringRef path, Patterns& include, Patterns& exclude);

}  // namespace weft::plugin
