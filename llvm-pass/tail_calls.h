// A tail call must stay one, or recursion that ran in constant space would overflow the stack.
#pragma once

#include <llvm/IR/Instructions.h>
#include <llvm/IR/PassManager.h>

namespace weft::pass {

// Where nothing but return sites stands between a call and the return, moves them ahead of it.
void RestoreTailCalls(llvm::Function& function, llvm::FunctionAnalysisManager& analyses);

// Whether `call` has had that done.
bool IsKeptAsTailCall(llvm::CallInst& call);

}  // namespace weft::pass
