// The table of loaded modules. All of these need a ScopedSetup.
#pragma once

#include "abi/control.h"

namespace weft::runtime {

// How much of the control page there is, up to the end of its table of modules.
uint64_t UsedControlSize();

// Gives the module its ids, and shares its flags. False if it is known already.
bool AddModule(abi::Module& module);
void RemoveModule(abi::Module& module);

// Shares all flags again, in a new file. `parent` is the control page of the one before.
void ReshareModules(const abi::Control* parent);
// Parts all flags from the file, which leaves them off for good.
void UnshareModules();

}  // namespace weft::runtime
