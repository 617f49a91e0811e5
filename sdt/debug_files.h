// Finds debug information that is kept outside a binary, and checks that it is that binary's.
#pragma once

#include <memory>
#include <string>

#include "base/result.h"
#include "base/scoped_fd.h"

struct Dwarf;
struct Elf;

namespace weft::sdt {

// For a path that a traced process chose: it neither waits for a pipe nor wakes a device.
Result<ScopedFd> OpenRegularFile(const std::string& path);

struct OpenElf {
  ScopedFd fd;
  std::unique_ptr<Elf, int (*)(Elf*)> elf{nullptr, nullptr};

  // Null inside if it is no ELF file.
  static OpenElf Of(ScopedFd fd);
};

bool HasDebugInformation(Elf* elf);

// By build id or debug link, under `root` and then here. Nothing if `elf` has its own. `trouble` is
// set if all that was found is another build's.
OpenElf FindDebugFile(Elf* elf, const std::string& path, const std::string& root,
                      std::string& trouble);

// The file that dwz has moved shared parts to. Nothing if `dwarf` needs none.
Result<OpenElf> FindSharedDebugFile(Dwarf* dwarf, const OpenElf& holder, const std::string& root);

// The .dwp package that lies beside the binary or its debug file, or in a folder of debug files.
OpenElf FindPackage(const std::string& path, const OpenElf& debug_file, const std::string& root);

}  // namespace weft::sdt
