#include "export/symbol_files.h"

#include <elf.h>

#include <fmt/core.h>

namespace weft::exporting {
namespace {

template <typename T>
void Append(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

std::string SymbolList(const std::vector<std::string>& names) {
  std::string list;
  for (size_t i = 0; i < names.size(); ++i) {
    list += fmt::format("{:016x} T {}\n", AddressOfFunction(i), names[i]);
  }
  return list;
}

std::string SymbolElf(const std::vector<std::string>& names) {
  enum Section : uint16_t { kNone, kText, kSymbols, kStrings, kSectionCount };
  std::string strings(1, '\0');
  const auto add_string = [&](std::string_view text) {
    const auto offset = static_cast<uint32_t>(strings.size());
    strings.append(text).push_back('\0');
    return offset;
  };

  std::string symbols(sizeof(Elf64_Sym), '\0');
  for (size_t i = 0; i < names.size(); ++i) {
    Append(symbols, Elf64_Sym{.st_name = add_string(names[i]),
                              .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                              .st_shndx = kText,
                              .st_value = AddressOfFunction(i),
                              .st_size = AddressOfFunction(1) - AddressOfFunction(0)});
  }

  Elf64_Shdr sections[kSectionCount] = {};
  const uint64_t text_offset = sizeof(Elf64_Ehdr) + sizeof sections;
  const uint64_t text_size = AddressOfFunction(names.size()) - AddressOfFunction(0);
  sections[kText] = {.sh_name = add_string(".text"),
                     .sh_type = SHT_PROGBITS,
                     .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                     .sh_addr = AddressOfFunction(0),
                     .sh_offset = text_offset,
                     .sh_size = text_size,
                     .sh_addralign = 16};
  sections[kSymbols] = {.sh_name = add_string(".symtab"),
                        .sh_type = SHT_SYMTAB,
                        .sh_offset = text_offset + text_size,
                        .sh_size = symbols.size(),
                        .sh_link = kStrings,
                        .sh_info = 1,
                        .sh_addralign = 8,
                        .sh_entsize = sizeof(Elf64_Sym)};
  sections[kStrings] = {.sh_name = add_string(".strtab"),
                        .sh_type = SHT_STRTAB,
                        .sh_offset = text_offset + text_size + symbols.size(),
                        .sh_addralign = 1};
  sections[kStrings].sh_size = strings.size();

  std::string file;
  Append(file, Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                      EV_CURRENT},
                          .e_type = ET_EXEC,
                          .e_machine = EM_X86_64,
                          .e_version = EV_CURRENT,
                          .e_shoff = sizeof(Elf64_Ehdr),
                          .e_ehsize = sizeof(Elf64_Ehdr),
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = kSectionCount,
                          .e_shstrndx = kStrings});
  Append(file, sections);
  return file.append(text_size, '\0').append(symbols).append(strings);
}

}  // namespace weft::exporting
