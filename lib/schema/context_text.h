// An event's contexts for people and as JSON. Nothing in the result is obeyed by a terminal.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"
#include "schema/context_set.h"

namespace weft {

// In each of these, `body` is an event's, and `contexts` is what its class declares.

// procname="worker", vuid=1000. Stacks are left out.
std::string ContextsText(ContextSet contexts, Bytes body);

// A line for each frame of its stacks, innermost first: "handle (server.cpp:12)".
std::vector<std::string> StackLines(ContextSet contexts, Bytes body);

// Appends ,"context":{...} unless it has none. A stack that is cut is noted in `incomplete`, as by
// AppendValueJson.
void AppendContextKey(std::string& out, ContextSet contexts, Bytes body, std::string& incomplete);

}  // namespace weft
