#pragma once

namespace llvm {
class Module;
}

namespace weft::pass {

// Turns the placeholders of <weft/trace.h> into sites.
void AddEventSites(llvm::Module& module);

}  // namespace weft::pass
