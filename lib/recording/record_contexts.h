// Turns the contexts in a record (abi/record_contexts.h) into those of an event.
#pragma once

#include "base/bytes.h"
#include "schema/context_set.h"
#include "schema/stack_source.h"

namespace weft::recording {

// Of those that were asked for, the ones that a compiled probe's class declares.
ContextSet CapturedContexts(ContextSet asked);

// Writes at most kMaxContextsSize bytes and returns their end, or null if `payload` is not one with
// these contexts. Leaves in `payload` the words and the read results. `stacks` may be null.
uint8_t* EncodeContexts(ContextSet captured, Bytes& payload, StackSource* stacks, uint8_t* out);

}  // namespace weft::recording
