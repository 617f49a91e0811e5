// Turns a thread's registers and a copy of its stack into frames with names and lines, by the call
// frame information of the files that its process maps. Each address is looked up only once.
#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <string>

#include "schema/stack_source.h"
#include "sdt/process_maps.h"

namespace weft::sdt {

class CodeFile;

// Holds the files that its processes share. It and they are for one thread.
class StackUnwinder {
 public:
  // For the image that `pid` runs now; after exec, ask for another. Call its Refresh while the
  // process lives. It must not outlive this object.
  std::unique_ptr<StackSource> Watch(pid_t pid);

 private:
  class Process;

  // Null if it is out of reach, or no ELF file.
  std::shared_ptr<CodeFile> Open(pid_t thread, const MappedRange& range);
  // It has no file, and on some CPUs is what a signal handler returns to.
  std::shared_ptr<CodeFile> OpenVdso(pid_t pid, uint64_t begin, uint64_t end);

  std::map<std::string, std::shared_ptr<CodeFile>> files_;  // By identity.
};

}  // namespace weft::sdt
