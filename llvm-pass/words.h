#pragma once

#include <llvm/IR/IRBuilder.h>

#include "llvm-pass/probe_spec.h"

namespace weft::pass {

// A payload: integers or pointers of up to 64 bits, whose other bits do not matter.
using Words = llvm::SmallVector<llvm::Value*, 8>;

// Puts the pieces of `values` together from `sources`.
Words BuildWords(llvm::IRBuilder<>& builder, const std::vector<ValueSpec>& values,
                 llvm::ArrayRef<llvm::Value*> sources);

}  // namespace weft::pass
