#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/scoped_fd.h"

struct Elf;

namespace weft::sdt {

class ElfFile {
 public:
  struct Section {
    uint64_t address;
    uint64_t size;
    std::string_view bytes;  // Valid while the file is open. Empty if it is cut off.
  };

  // `name` is for errors.
  static Result<ElfFile> Open(const std::string& path, const std::string& name);

  // Whether it is an executable or a shared library, as opposed to an object file.
  bool IsLinked() const;
  // 4 or 8.
  uint32_t AddressSize() const;
  std::vector<Section> Sections(std::string_view name) const;
  // In hex: the linker's build id or, if it made none, a hash of the code.
  std::string Build() const;

 private:
  ElfFile(ScopedFd fd, Elf* elf, uint64_t size);

  ScopedFd fd_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  uint64_t size_;  // Sections that add up to more overlap, and are not read again and again.
};

}  // namespace weft::sdt
