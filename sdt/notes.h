#pragma once

#include "sdt/elf_file.h"

namespace weft::sdt {

// One site of an SDT probe, whoever made it.
struct Note {
  uint64_t address;
  uint64_t semaphore;
  std::string provider;
  std::string name;
  std::string arguments;
};

// Those up to any damage. Notes of code that the linker dropped are left out.
std::vector<Note> ReadNotes(const ElfFile& file);

}  // namespace weft::sdt
