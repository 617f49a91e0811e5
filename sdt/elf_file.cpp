#include "sdt/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>

#include <fmt/format.h>

namespace weft::sdt {

ElfFile::ElfFile(ScopedFd fd, Elf* elf, uint64_t size)
    : fd_(std::move(fd)), elf_(elf, elf_end), size_(size) {}

Result<ElfFile> ElfFile::Open(const std::string& path, const std::string& name) {
  // Not blocking, in case it is a FIFO; and read, not mapped, in case it is cut short meanwhile.
  ScopedFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!fd || fstat(fd.get(), &status) != 0) return FailErrno("cannot open {}", name);
  elf_version(EV_CURRENT);
  Elf* elf = S_ISREG(status.st_mode) ? elf_begin(fd.get(), ELF_C_READ, nullptr) : nullptr;
  ElfFile file(std::move(fd), elf, status.st_size);
  if (elf == nullptr || elf_kind(elf) != ELF_K_ELF)
    return Fail("{} is not an ELF program or library", name);
  size_t count = 0;
  if (elf_getshdrnum(elf, &count) != 0 || count == 0)
    return Fail("{} has no section table; it may be cut short", name);
  return file;
}

bool ElfFile::IsLinked() const {
  GElf_Ehdr header;
  return gelf_getehdr(elf_.get(), &header) != nullptr &&
         (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

uint32_t ElfFile::AddressSize() const { return gelf_getclass(elf_.get()) == ELFCLASS32 ? 4 : 8; }

std::vector<ElfFile::Section> ElfFile::Sections(std::string_view name) const {
  std::vector<Section> sections;
  size_t names = 0;
  uint64_t total = 0;
  if (elf_getshdrstrndx(elf_.get(), &names) != 0) return sections;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    const char* own_name = elf_strptr(elf_.get(), names, header.sh_name);
    if (own_name == nullptr || own_name != name) continue;
    const Elf_Data* data = elf_rawdata(section, nullptr);
    const bool has_bytes = data != nullptr && data->d_buf != nullptr;
    sections.push_back(
        {header.sh_addr, header.sh_size,
         has_bytes ? std::string_view(static_cast<const char*>(data->d_buf), data->d_size) : ""});
    total += sections.back().bytes.size();
    if (total >= size_) break;
  }
  return sections;
}

std::string ElfFile::Build() const {
  const void* id = nullptr;
  if (const ssize_t size = dwelf_elf_gnu_build_id(elf_.get(), &id); size > 0) {
    const auto* bytes = static_cast<const uint8_t*>(id);
    return fmt::format("{:02x}", fmt::join(bytes, bytes + std::min<ssize_t>(size, 64), ""));
  }
  // Piece by piece, since libelf would hold all of it in memory.
  uint64_t hash = 0;
  uint64_t total = 0;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || (header.sh_flags & SHF_EXECINSTR) == 0)
      continue;
    char piece[65536];
    for (uint64_t done = 0; done < header.sh_size && total < size_;) {
      const ssize_t size =
          pread(fd_.get(), piece, std::min<uint64_t>(sizeof piece, header.sh_size - done),
                static_cast<off_t>(header.sh_offset + done));
      if (size <= 0) break;
      hash = XXH3_64bits_withSeed(piece, size, hash);
      done += size;
      total += size;
    }
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace weft::sdt
