// What a thread says of itself. Its name, ids and namespaces take system calls, so each thread
// keeps them for about a millisecond, or until instrumented code changes one.
#pragma once

#include "abi/record_contexts.h"
#include "runtime/hit.h"
#include "runtime/state.h"

namespace weft::runtime {

// Or abi::kUnknownContext.
uint64_t ContextNumber(const Hit& hit, const SlotView& view, abi::Context context);
// abi::kThreadNameSize bytes, or null.
const uint8_t* ThreadName(const SlotView& view);

// Writes all of `contexts` but the stack's head, which comes last.
void WriteContexts(const Hit& hit, const SlotView& view, uint32_t contexts, uint8_t* out);
// Fills in `head`, in a record of `size` bytes that lies on the stack below the site's frame.
// Returns the size with which it includes the stack.
uint32_t IncludeStack(const Hit& hit, const SlotView& view, const uint8_t* record, uint32_t size,
                      abi::StackHead& head);

// Some thread's name, ids or namespaces may have changed.
void ForgetIdentities();

}  // namespace weft::runtime
