#pragma once

#include <functional>

namespace llvm {
class Module;
class PassBuilder;
}  // namespace llvm

namespace weft::pass {

using ModuleCallback = std::function<void(llvm::Module&)>;

// Adds Weft to a pipeline. `first` runs on the IR as Clang made it, and leaves the specs of
// probe_spec.h in it. `last` runs when all sites are lowered.
void RegisterPasses(llvm::PassBuilder& builder, const ModuleCallback& first,
                    const ModuleCallback& last);

}  // namespace weft::pass
