// Reads what a macro of <weft/trace.h> expands to.
#pragma once

#include <optional>

#include "clang-plugin/type_table.h"
#include "llvm-pass/probe_spec.h"

namespace weft::plugin {

// Reports misuse, at the expression, and then returns nothing.
std::optional<pass::ProbeSpec> ReadEvent(const clang::CallExpr& call,
                                         const std::string& default_provider, TypeTable& types);

}  // namespace weft::plugin
