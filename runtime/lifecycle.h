// Start-up, modules coming and going, and fork.
#pragma once

#include "abi/module.h"

namespace weft::runtime {

void RegisterModule(abi::Module* module);
void UnregisterModule(abi::Module* module);
int Reopen();

// Gives a forked child shared memory of its own, if it has none yet. False if it stays without.
bool EnsureOwnMemory();

}  // namespace weft::runtime
