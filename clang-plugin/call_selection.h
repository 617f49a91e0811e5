#pragma once

#include <llvm/ADT/StringRef.h>

namespace weft::plugin {

// The function that `symbol` stands for: `read` for __read_chk, `pread` for pread64.
llvm::StringRef LibcName(llvm::StringRef symbol);

// Whether calls to the libc function `name` are probed by default. docs/building.md lists them.
bool IsBlockingCall(llvm::StringRef name);

}  // namespace weft::plugin
