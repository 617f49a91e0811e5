// Ordinary functions get their probes after optimisation, so that inlining and all else go as in a
// plain build. Their arguments and results must then still be those of the source. The few passes
// that would change them are shown a use of each, for just as long as they run.
#pragma once

namespace llvm {
class Constant;
class Function;
class PassInstrumentationCallbacks;
}  // namespace llvm

namespace weft::pass {

void GuardSignatures(llvm::PassInstrumentationCallbacks& callbacks);

// What `function` always returns, if its callers have been told so and no longer use its result.
llvm::Constant* ConstantResult(const llvm::Function& function);

}  // namespace weft::pass
