// Contexts: what an event says of its thread and its place, beside its own fields.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "schema/context_set.h"

namespace weft {

// As on a command line: "callstack-user".
std::string_view ContextName(ContextType type);
// As in a trace: "callstack_user".
std::string ContextFieldName(ContextType type);
// Takes LTTng's names, in either spelling.
Result<ContextType> ParseContextType(std::string_view name);
// All of them, for add-context --list.
std::vector<ContextType> AllContextTypes();

// Whether only the kernel knows it, so that attached probes have it and compiled ones do not.
constexpr bool NeedsKernel(ContextType type) {
  return type == ContextType::kPid || type == ContextType::kTid ||
         type == ContextType::kCallstackKernel;
}

// Of those that were asked for, the ones for a class to declare: every event has the others anyway.
constexpr ContextSet StoredContexts(ContextSet asked) {
  return asked.Without({ContextType::kVpid, ContextType::kVtid, ContextType::kCpuId});
}

}  // namespace weft
