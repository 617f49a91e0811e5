// Finds debug information that is kept outside a binary, and checks that it is that binary's.
#pragma once

#include "functions/binary.h"

namespace weft::functions {

bool HasDebugInformation(Elf* elf);

// By build id or debug link, under `root` and then here. Nothing if `elf` has its own. `trouble` is
// set if all that was found is another build's.
OpenElf FindDebugFile(Elf* elf, const std::string& path, const std::string& root,
                      std::string& trouble);

// The file that dwz has moved shared parts to. Nothing if `dwarf` needs none.
Result<OpenElf> FindSharedDebugFile(Dwarf* dwarf, const OpenElf& holder, const std::string& root);

// The .dwp package that lies beside the binary or its debug file, or in a folder of debug files.
OpenElf FindPackage(const std::string& path, const OpenElf& debug_file, const std::string& root);

}  // namespace weft::functions
