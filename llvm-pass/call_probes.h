#pragma once

namespace llvm {
class CallBase;
class Function;
class Instruction;
}  // namespace llvm

namespace weft::pass {

// Puts sites around each direct call to the outside function `callee`, which has a spec.
void AddCallSites(llvm::Function& callee);

// An instruction that is reached just when `call` returns.
llvm::Instruction* PlaceAfter(llvm::CallBase& call);

}  // namespace weft::pass
