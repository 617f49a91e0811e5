#include "sdt/notes.h"

#include <elf.h>

#include "base/bytes.h"

namespace weft::sdt {
namespace {

constexpr uint32_t kNoteType = 3;
constexpr std::string_view kOwner("stapsdt\0", 8);
// A linker leaves the offset within a dropped section, and no code lies in a file's own header.
constexpr uint64_t kLowestCodePerAddressByte = 0x40;

template <typename T>
T Take(std::string_view& bytes) {
  const auto value = LoadUnchecked<T>(reinterpret_cast<const uint8_t*>(bytes.data()));
  bytes.remove_prefix(sizeof value);
  return value;
}

std::string_view TakePadded(std::string_view& bytes, size_t size) {
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(std::min(bytes.size(), (size + 3) & ~size_t{3}));
  return taken;
}

std::string TakeText(std::string_view& bytes) {
  const std::string_view text = bytes.substr(0, bytes.find('\0'));
  bytes.remove_prefix(std::min(bytes.size(), text.size() + 1));
  return std::string(text);
}

}  // namespace

std::vector<Note> ReadNotes(const ElfFile& file) {
  std::vector<Note> notes;
  const uint32_t address_size = file.AddressSize();
  const auto take_address = [address_size](std::string_view& bytes) -> uint64_t {
    return address_size == 4 ? Take<uint32_t>(bytes) : Take<uint64_t>(bytes);
  };
  const std::vector<ElfFile::Section> bases = file.Sections(".stapsdt.base");
  for (const ElfFile::Section& section : file.Sections(".note.stapsdt")) {
    for (std::string_view rest = section.bytes; rest.size() >= sizeof(Elf64_Nhdr);) {
      const auto header = Take<Elf64_Nhdr>(rest);
      const std::string_view owner = TakePadded(rest, header.n_namesz);
      std::string_view body = TakePadded(rest, header.n_descsz);
      if (header.n_type != kNoteType || owner != kOwner || body.size() < 3 * address_size) continue;
      const auto address = take_address(body);
      const auto base = take_address(body);
      const auto semaphore = take_address(body);
      if (address < kLowestCodePerAddressByte * address_size) continue;
      // A tool that moves a linked file leaves its notes as they were. Their base shows how far.
      const bool has_moved = !bases.empty() && base >= kLowestCodePerAddressByte * address_size &&
                             base - bases[0].address > bases[0].size;
      const uint64_t shift = has_moved ? bases[0].address - base : 0;
      notes.push_back({address + shift, semaphore != 0 ? semaphore + shift : 0, TakeText(body),
                       TakeText(body), TakeText(body)});
    }
  }
  return notes;
}

}  // namespace weft::sdt
