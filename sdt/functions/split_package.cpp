#include "functions/split_package.h"

#include <gelf.h>
#include <sys/mman.h>

namespace weft::functions {
namespace {

using Sections = std::map<std::string_view, std::string_view>;

Sections SectionsOf(Elf* elf) {
  Sections sections;
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return sections;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    const char* name = elf_strptr(elf, names, header.sh_name);
    if (name == nullptr || !std::string_view(name).starts_with(".debug_")) continue;
    if ((header.sh_flags & SHF_COMPRESSED) != 0 && elf_compress(section, 0, 0) < 0) continue;
    if (const Elf_Data* data = elf_getdata(section, nullptr); data != nullptr && data->d_buf)
      sections[name] = {static_cast<const char*>(data->d_buf), data->d_size};
  }
  return sections;
}

// 0 if it is not within `bytes`.
template <typename T>
T At(std::string_view bytes, uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) return 0;
  return LoadUnchecked<T>(reinterpret_cast<const uint8_t*>(bytes.data() + offset));
}

template <typename T>
void Append(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// A unit's part of each section, by the package's index. Empty if it is not there.
Sections SharesOf(Sections& package, uint64_t id) {
  const std::string_view index = package[".debug_cu_index"];
  const bool is_gnu = At<uint16_t>(index, 0) == 2;
  const uint64_t columns = At<uint32_t>(index, 4);
  const uint64_t rows = At<uint32_t>(index, 8);
  const uint64_t slots = At<uint32_t>(index, 12);
  if (columns > 16 || slots > index.size() / 12) return {};
  uint64_t row = 0;
  for (uint64_t tried = 0, slot = id; tried < slots && row == 0; ++tried, slot += (id >> 32) | 1) {
    slot &= slots - 1;
    if (At<uint64_t>(index, 16 + 8 * slot) == id)
      row = At<uint32_t>(index, 16 + 8 * slots + 4 * slot);
  }
  const std::map<uint32_t, std::string_view> names = {
      {1, ".debug_info.dwo"},        {3, ".debug_abbrev.dwo"},
      {4, ".debug_line.dwo"},        {5, is_gnu ? ".debug_loc.dwo" : ".debug_loclists.dwo"},
      {6, ".debug_str_offsets.dwo"}, {8, is_gnu ? ".debug_macro.dwo" : ".debug_rnglists.dwo"}};
  Sections shares;
  for (uint64_t column = 0; row != 0 && column < columns; ++column) {
    const auto cell = [&](uint64_t line) {
      return At<uint32_t>(index, 16 + 12 * slots + 4 * (line * columns + column));
    };
    const auto name = names.find(cell(0));
    if (name != names.end() && cell(row) < package[name->second].size())
      shares[name->second] = package[name->second].substr(cell(row), cell(rows + row));
  }
  return shares;
}

// The package has one table of texts for all units. Returns those of one, and rewrites its offsets.
std::string TakeTexts(std::string_view all, std::string& offsets, size_t header_size) {
  std::string own;
  for (size_t at = header_size; at + 4 <= offsets.size() && own.size() <= all.size(); at += 4) {
    const std::string_view text =
        all.substr(std::min<size_t>(At<uint32_t>(offsets, at), all.size()));
    StoreUnchecked(reinterpret_cast<uint8_t*>(&offsets[at]), static_cast<uint32_t>(own.size()));
    own.append(text.substr(0, text.find('\0'))).push_back('\0');
  }
  return own;
}

// An ELF file that refers to the sections' bytes, and keeps their names in `names`.
OpenElf MakeElf(const Sections& sections, std::string& names) {
  OpenElf file{ScopedFd(memfd_create("weft-dwo", MFD_CLOEXEC))};
  file.elf = {elf_begin(file.fd.get(), ELF_C_WRITE, nullptr), elf_end};
  Elf64_Ehdr* header = elf64_newehdr(file.elf.get());
  if (header == nullptr) return {};
  header->e_ident[EI_DATA] = ELFDATA2LSB;
  header->e_type = ET_DYN;
  header->e_machine = isa::kMachine.elf_machine;
  header->e_version = EV_CURRENT;
  header->e_shstrndx = sections.size() + 1;
  const auto add = [&](uint32_t type, size_t name, std::string_view bytes) {
    Elf_Scn* section = elf_newscn(file.elf.get());
    Elf_Data* data = elf_newdata(section);
    if (data == nullptr) return;
    *data = {const_cast<char*>(bytes.data()), ELF_T_BYTE, EV_CURRENT, bytes.size(), 0, 1};
    *elf64_getshdr(section) = {
        .sh_name = static_cast<uint32_t>(name), .sh_type = type, .sh_size = bytes.size()};
  };
  names.assign(1, '\0');
  for (const auto& [name, bytes] : sections) {
    add(SHT_PROGBITS, names.size(), bytes);
    names.append(name).push_back('\0');
  }
  add(SHT_STRTAB, 0, names);
  return file;
}

// A unit like `skeleton`, but whose entries are in the file at `path`.
void WriteSkeleton(const Die& skeleton, uint16_t version, uint64_t id, const std::string& path,
                   std::string& info, std::string& abbreviations) {
  const bool is_gnu = version < 5;
  Append<uint32_t>(info, 0);
  Append(info, version);
  if (!is_gnu) info += {DW_UT_skeleton, 8};
  Append<uint32_t>(info, 0);
  is_gnu ? info.push_back(8) : Append(info, id);
  info += '\1';
  abbreviations = {1, static_cast<char>(is_gnu ? DW_TAG_compile_unit : DW_TAG_skeleton_unit), 0};
  const auto declare = [&](unsigned name, char form) {
    for (; name >= 0x80; name >>= 7) abbreviations += static_cast<char>(name | 0x80);
    abbreviations += {static_cast<char>(name), form};
  };
  declare(is_gnu ? DW_AT_GNU_dwo_name : DW_AT_dwo_name, DW_FORM_string);
  info.append(path).push_back('\0');
  declare(DW_AT_comp_dir, DW_FORM_string);
  info.append(skeleton.Text(DW_AT_comp_dir)).push_back('\0');
  declare(DW_AT_GNU_dwo_id, DW_FORM_data8);
  Append(info, id);
  declare(DW_AT_low_pc, DW_FORM_addr);
  Dwarf_Addr base = 0;
  Append(info, dwarf_lowpc(skeleton.raw(), &base) == 0 ? base : 0);
  for (const unsigned name : std::initializer_list<unsigned>{
           DW_AT_addr_base, DW_AT_GNU_addr_base, DW_AT_GNU_ranges_base, DW_AT_stmt_list}) {
    if (const std::optional<uint64_t> offset = skeleton.Number(name)) {
      declare(name, DW_FORM_sec_offset);
      Append<uint32_t>(info, *offset);
    }
  }
  abbreviations.append(3, '\0');
  StoreUnchecked(reinterpret_cast<uint8_t*>(info.data()), static_cast<uint32_t>(info.size() - 4));
}

}  // namespace

struct SplitPackage::Unit {
  std::string info;
  std::string abbreviations;
  std::string names;
  OpenElf file;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf{nullptr, dwarf_end};
};

SplitPackage::SplitPackage(OpenElf file)
    : file_(std::move(file)), sections_(SectionsOf(file_.elf.get())) {}

SplitPackage::~SplitPackage() = default;

Die SplitPackage::UnitOf(Dwarf_CU* skeleton) {
  const auto [found, is_new] = known_.try_emplace(skeleton);
  if (is_new) found->second = Extract(skeleton);
  return found->second;
}

Die SplitPackage::Extract(Dwarf_CU* skeleton) {
  Dwarf_Half version = 0;
  Dwarf_Die root;
  uint64_t id = 0;
  if (dwarf_cu_info(skeleton, &version, nullptr, &root, nullptr, &id, nullptr, nullptr) != 0)
    return {};
  Sections shares = SharesOf(sections_, id);
  if (shares.empty()) return {};
  std::string offsets(shares[".debug_str_offsets.dwo"]);
  const std::string texts = TakeTexts(sections_[".debug_str.dwo"], offsets, version < 5 ? 0 : 8);
  shares[".debug_str_offsets.dwo"] = offsets;
  shares[".debug_str.dwo"] = texts;
  std::string names;
  const OpenElf split = MakeElf(shares, names);
  if (elf_update(split.elf.get(), ELF_C_WRITE) < 0) return {};

  Unit& unit = *units_.emplace_back(std::make_unique<Unit>());
  WriteSkeleton(Die(root), version, id, fmt::format("/proc/self/fd/{}", split.fd.get()), unit.info,
                unit.abbreviations);
  Sections own = SectionsOf(dwarf_getelf(dwarf_cu_getdwarf(skeleton)));
  own[".debug_info"] = unit.info;
  own[".debug_abbrev"] = unit.abbreviations;
  own.erase(".debug_types");
  unit.file = MakeElf(own, unit.names);
  unit.dwarf.reset(dwarf_begin_elf(unit.file.elf.get(), DWARF_C_READ, nullptr));
  unit.file.fd.Close();  // It is never written.
  Dwarf_CU* copy = nullptr;
  Dwarf_Die entries{};
  dwarf_get_units(unit.dwarf.get(), nullptr, &copy, nullptr, nullptr, nullptr, &entries);
  return Die(entries);
}

}  // namespace weft::functions
