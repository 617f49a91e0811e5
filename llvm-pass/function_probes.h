#pragma once

#include "llvm-pass/site.h"

namespace weft::pass {

void AddEntryAndReturnSites(llvm::Function& function, const SiteBuilder& sites);
void AddUnwindSites(llvm::Function& function, const SiteBuilder& sites);

// For min-size.
bool IsLoopFreeLeafUnder(llvm::Function& function, uint32_t instructions);

}  // namespace weft::pass
