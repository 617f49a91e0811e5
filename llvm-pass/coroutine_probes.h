#pragma once

#include "llvm-pass/site.h"

namespace weft::pass {

// Adds the sites of a C++20 coroutine, before it is split into its pieces. In its spec, source 0 is
// the coroutine's frame and source n is argument n - 1.
void AddCoroutineSites(llvm::Function& function, const SiteBuilder& sites);

}  // namespace weft::pass
