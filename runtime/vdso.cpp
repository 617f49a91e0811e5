#include "runtime/vdso.h"

#include <link.h>

#include "runtime/state.h"

namespace weft::runtime {
namespace {

bool SameText(const char* a, const char* b) {
  for (; *a == *b; ++a, ++b) {
    if (*a == '\0') return true;
  }
  return false;
}

// The vDSO is mapped whole, section headers included, and is linked at address 0.
template <typename T>
const T* At(uintptr_t offset) {
  return reinterpret_cast<const T*>(weft_image.vdso + offset);
}

}  // namespace

void* FindVdsoSymbol(const char* name) {
  if (weft_image.vdso == 0) return nullptr;
  const auto& elf = *At<ElfW(Ehdr)>(0);
  const auto* sections = At<ElfW(Shdr)>(elf.e_shoff);
  for (int index = 0; index < elf.e_shnum; ++index) {
    const ElfW(Shdr)& section = sections[index];
    if (section.sh_type != SHT_DYNSYM || section.sh_addr != section.sh_offset) continue;
    const char* names = At<char>(sections[section.sh_link].sh_offset);
    const auto* symbols = At<ElfW(Sym)>(section.sh_offset);
    for (size_t i = 0; i < section.sh_size / sizeof *symbols; ++i) {
      if (SameText(names + symbols[i].st_name, name))
        return reinterpret_cast<void*>(weft_image.vdso + symbols[i].st_value);
    }
  }
  return nullptr;
}

uint32_t KernelVersion() {
  if (weft_image.vdso == 0) return 0;
  // By its segments, which unlike its sections are in the page that the loader has touched.
  const auto& elf = *At<ElfW(Ehdr)>(0);
  for (int index = 0; index < elf.e_phnum; ++index) {
    const ElfW(Phdr)& segment = At<ElfW(Phdr)>(elf.e_phoff)[index];
    if (segment.p_type != PT_NOTE) continue;
    for (uintptr_t at = segment.p_offset; at < segment.p_offset + segment.p_filesz;) {
      const auto& note = *At<ElfW(Nhdr)>(at);
      const uintptr_t content = at + sizeof note + ((note.n_namesz + 3) & ~3U);
      if (note.n_type == 0 && SameText(At<char>(at + sizeof note), "Linux"))
        return *At<uint32_t>(content);
      at = content + ((note.n_descsz + 3) & ~3U);
    }
  }
  return 0;
}

}  // namespace weft::runtime
