#pragma once

namespace llvm {
class Module;
}

namespace weft::pass {

// Turns every site into machine code, and adds the flags and descriptors of those that there are.
void LowerSites(llvm::Module& module);

}  // namespace weft::pass
