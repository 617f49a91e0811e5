#pragma once

#include "functions/code_map.h"
#include "functions/dwarf_types.h"
#include "functions/signature.h"

namespace weft::functions {

// Then neither of the others may be called.
bool HasTooManyParameters(const Die& function);

// Names and types, but no places. `function` may also be the type of one.
Signature ReadSignature(DwarfTypes& types, const Die& function, bool is_clone);

// The same with places: those of the calling convention where the optimiser is bound by that, and
// else those that DWARF gives for the first instruction.
Signature ReadPlacedSignature(DwarfTypes& types, const Die& function, const CodeMap& code,
                              bool is_clone);

}  // namespace weft::functions
