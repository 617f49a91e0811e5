#pragma once

namespace llvm {
class Module;
}

namespace weft::pass {

// Tells the runtime of calls that change what it may do: vfork, clone, and those that install a
// seccomp filter or shape a thread's stack.
void AddRuntimeHooks(llvm::Module& module);

}  // namespace weft::pass
