// Reads what the compiler left for Weft in a file, or in the file that a process has mapped.
#pragma once

#include "recording/options.h"
#include "sdt/elf_file.h"
#include "sdt/stack_unwinder.h"

namespace weft::sdt {

// Nothing if the file has no Weft probes.
std::optional<probes::ModuleImage> ReadModuleImage(const ElfFile& file, const std::string& path);

// Finds modules through /proc, even in other mount namespaces or after their files were replaced.
class ProcModuleFinder : public recording::ModuleFinder {
 public:
  Result<File> Locate(pid_t pid, const abi::ModuleEntry& entry) override;
  Result<probes::ModuleImage> Load(pid_t pid, const abi::ModuleEntry& entry,
                                   const File& file) override;
  std::unique_ptr<StackSource> OpenStacks(pid_t pid) override { return unwinder_.Watch(pid); }

 private:
  StackUnwinder unwinder_;
};

}  // namespace weft::sdt
