// Finds or makes the places through which an exception leaves a function or a call.
#pragma once

#include <llvm/ADT/SmallVector.h>

namespace llvm {
class CallBase;
class Function;
class Instruction;
}  // namespace llvm

namespace weft::pass {

// Routes every exception that leaves `function` through a `resume`, and returns those.
// Calls that must stay tail calls are left alone.
llvm::SmallVector<llvm::Instruction*> MakeUnwindExits(llvm::Function& function);

// Returns an instruction that is reached just when `call` throws, or null if it cannot throw.
// `call` may be replaced by an invoke.
llvm::Instruction* MakeUnwindExit(llvm::CallBase*& call);

}  // namespace weft::pass
