#pragma once

#include <optional>

#include "clang-plugin/type_table.h"
#include "llvm-pass/probe_spec.h"

namespace weft::plugin {

// Whether this call to the event placeholder comes from <lttng/weft-events.h>.
bool IsLttngEvent(const clang::CallExpr& call, const clang::ASTContext& context);

// Nothing, once an error has been reported.
std::optional<pass::ProbeSpec> ReadLttngEvent(const clang::CallExpr& call, TypeTable& types);

}  // namespace weft::plugin
