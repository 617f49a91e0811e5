#include "functions/binary.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace weft::functions {
namespace {

// As many as fit in the 64 KiB that the kernel takes.
constexpr int kMaxSegments = 1170;

// Sections that add up to more than the file overlap, and are not read again and again.
template <typename Visit>
void ForEachSection(Elf* elf, std::initializer_list<uint32_t> types, Visit visit) {
  size_t left = 0;
  elf_rawfile(elf, &left);
  for (Elf_Scn* section = nullptr; elf != nullptr && (section = elf_nextscn(elf, section));) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || std::ranges::count(types, header.sh_type) == 0)
      continue;
    if (header.sh_size > left) continue;
    left -= header.sh_size;
    if (Elf_Data* data = elf_getdata(section, nullptr); data != nullptr && data->d_buf != nullptr)
      visit(header, *data);
  }
}

std::string_view TextAt(Elf* elf, size_t section, size_t offset) {
  const char* text = elf_strptr(elf, section, offset);
  return text != nullptr ? text : "";
}

template <typename Visit>
void ForEachSymbol(Elf* elf, std::initializer_list<uint32_t> types, Visit visit) {
  ForEachSection(elf, types, [&](const GElf_Shdr& header, Elf_Data& data) {
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(&data, i, &symbol) != nullptr; ++i)
      visit(header, i, symbol, TextAt(elf, header.sh_link, symbol.st_name));
  });
}

std::map<unsigned, std::string_view> ReadVersionNames(Elf* elf) {
  std::map<unsigned, std::string_view> names;
  ForEachSection(elf, {SHT_GNU_verdef}, [&](const GElf_Shdr& header, Elf_Data& data) {
    GElf_Verdef version;
    GElf_Verdaux name;
    for (uint64_t at = 0; at < data.d_size && gelf_getverdef(&data, at, &version) != nullptr;
         at += version.vd_next) {
      if (version.vd_ndx > 1 && gelf_getverdaux(&data, at + version.vd_aux, &name) != nullptr)
        names[version.vd_ndx] = TextAt(elf, header.sh_link, name.vda_name);
      if (version.vd_next == 0) break;
    }
  });
  return names;
}

// malloc comes before __libc_malloc, and that before __GI___libc_malloc.
auto Rank(const Symbol& symbol) {
  return std::tuple(symbol.address, !symbol.is_exported, symbol.name.find_first_not_of('_'),
                    symbol.name.size(), symbol.name, symbol.version.empty(), symbol.version);
}

}  // namespace

FileStamp FileStamp::Of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return {status.st_dev, status.st_ino, status.st_size,
          status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

Result<std::unique_ptr<Binary>> Binary::Open(ScopedFd fd, std::string path, std::string root) {
  std::unique_ptr<Binary> binary(new Binary());
  binary->path_ = std::move(path);
  binary->root_ = std::move(root);
  binary->file_ = OpenElf::Of(std::move(fd));
  binary->stamp_ = FileStamp::Of(binary->OpenPath());
  WEFT_TRY(binary->ReadSegments());
  Elf* elf = binary->file_.elf.get();
  binary->debug_file_ =
      sdt::FindDebugFile(elf, binary->path_, binary->root_, binary->debug_trouble_);
  binary->ReadSymbols(elf);
  if (binary->is_stripped_) binary->ReadSymbols(binary->debug_file_.elf.get());

  std::vector<Symbol>& all = binary->functions_;
  std::ranges::sort(all, [](const Symbol& a, const Symbol& b) {
    return a.address != b.address ? a.address < b.address : Rank(a) < Rank(b);
  });
  // The two tables name many of the same, and an exported one comes first.
  std::vector<Symbol> distinct;
  std::set<std::pair<std::string_view, std::string_view>> exported;
  for (const Symbol& symbol : all) {
    if (!distinct.empty() && distinct.back().address != symbol.address) exported.clear();
    const auto same = exported.lower_bound({symbol.name, symbol.version});
    const bool repeats = same != exported.end() && same->first == symbol.name &&
                         (symbol.version.empty() || same->second == symbol.version);
    if (symbol.is_exported) exported.emplace(symbol.name, symbol.version);
    if (!repeats) distinct.push_back(symbol);
  }
  all = std::move(distinct);
  binary->cfi_ = dwarf_getcfi_elf(elf);
  return binary;
}

Binary::~Binary() {
  dwarf_cfi_end(cfi_);
  dwarf_end(dwarf_.value_or(nullptr));
  dwarf_end(shared_dwarf_);
}

std::string Binary::OpenPath() const { return fmt::format("/proc/self/fd/{}", file_.fd.get()); }

Result<> Binary::ReadSegments() {
  Elf* elf = file_.elf.get();
  GElf_Ehdr header;
  if (elf == nullptr || gelf_getehdr(elf, &header) == nullptr)
    return Fail("{} is not an ELF program or library", path_);
  if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
    return Fail("{} is not linked yet; name the program or library that it goes into", path_);
  if (header.e_machine != isa::kMachine.elf_machine || gelf_getclass(elf) != ELFCLASS64)
    return Fail("{} is not 64-bit code for {}, which is all that can be attached to here", path_,
                isa::kMachine.name);
  // The kernel puts the breakpoints of system-wide probes into every private mapping, libelf's too.
  const auto size = static_cast<size_t>(stamp_.size);
  WEFT_TRY_VALUE(mapping, Mapping::Map(file_.fd.get(), 0, size, PROT_READ, MAP_SHARED, path_));
  mapping_ = std::move(mapping);
  image_ = {mapping_.data(), size};
  const auto damaged = [&](std::string_view what) {
    return Fail("{} is damaged or cut short: {}; install or build it again", path_, what);
  };
  if (header.e_shoff > size ||
      uint64_t{header.e_shnum} * header.e_shentsize > size - header.e_shoff)
    return damaged("its section table lies beyond its end");

  if (header.e_phnum > kMaxSegments)
    return damaged(fmt::format("it has more than {} program headers", kMaxSegments));
  is_program_ = header.e_type == ET_EXEC;
  for (int i = 0; i < header.e_phnum; ++i) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf, i, &segment) == nullptr)
      return damaged("its program headers are missing");
    const bool is_inside = segment.p_offset <= size && segment.p_filesz <= size - segment.p_offset;
    if (segment.p_type == PT_LOAD && segment.p_filesz != 0) {
      if (!is_inside) return damaged(fmt::format("segment {} lies beyond its end", i));
      segments_.push_back({segment.p_vaddr, segment.p_filesz, segment.p_offset,
                           (segment.p_flags & PF_X) != 0, (segment.p_flags & PF_W) != 0});
    } else if (segment.p_type == PT_TLS && segment.p_align != 0) {
      thread_block_size_ =
          (segment.p_memsz + segment.p_align - 1) / segment.p_align * segment.p_align;
    } else if (segment.p_type == PT_GNU_EH_FRAME && is_inside && segment.p_filesz >= 12) {
      // Every linker writes these encodings: a 32-bit count, and pairs of 32-bit offsets.
      const Bytes table = image_.subspan(segment.p_offset, segment.p_filesz);
      if (LoadUnchecked<uint32_t>(table.data()) != 0x3b031b01) continue;
      const uint64_t count = LoadUnchecked<uint32_t>(&table[8]);
      unwind_table_ = table.subspan(12, std::min<uint64_t>(8 * count, table.size() - 12));
      unwind_table_base_ = segment.p_vaddr;
    }
    is_program_ |= segment.p_type == PT_INTERP;
  }
  if (std::ranges::none_of(segments_, &Segment::is_code))
    return Fail("{} holds no code; if it is a debug file, name the program instead", path_);
  return {};
}

void Binary::ReadSymbols(Elf* elf) {
  const std::map<unsigned, std::string_view> version_names = ReadVersionNames(elf);
  Elf_Data* versions = nullptr;
  ForEachSection(elf, {SHT_GNU_versym},
                 [&](const GElf_Shdr&, Elf_Data& data) { versions = &data; });
  ForEachSymbol(elf, {SHT_SYMTAB, SHT_DYNSYM},
                [&](const GElf_Shdr& table, int index, const GElf_Sym& raw, std::string_view name) {
                  const int type = GELF_ST_TYPE(raw.st_info);
                  if ((type != STT_FUNC && type != STT_GNU_IFUNC) || raw.st_shndx == SHN_UNDEF ||
                      name.empty() || CodeAt(raw.st_value).empty()) {
                    return;
                  }
                  Symbol symbol{.name = name.substr(0, name.find('@')),
                                .address = raw.st_value,
                                .size = raw.st_size,
                                .is_ifunc = type == STT_GNU_IFUNC,
                                .is_exported = table.sh_type == SHT_DYNSYM,
                                .is_local = GELF_ST_BIND(raw.st_info) == STB_LOCAL &&
                                            GELF_ST_VISIBILITY(raw.st_other) == STV_DEFAULT};
                  is_stripped_ &= symbol.is_exported;
                  if (GElf_Versym version;
                      symbol.is_exported && gelf_getversym(versions, index, &version)) {
                    const auto found = version_names.find(version & 0x7fff);
                    if (found != version_names.end()) symbol.version = found->second;
                  }
                  functions_.push_back(symbol);
                });
}

std::span<const Symbol> Binary::FunctionsAt(uint64_t address) const {
  return std::ranges::equal_range(functions_, address, {}, &Symbol::address);
}

std::optional<Range> Binary::RangeAround(uint64_t address) const {
  const uint64_t code_size = CodeAt(address).size();
  if (code_size == 0) return std::nullopt;
  Range range{0, address + code_size};
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Symbol::address);
  if (after != functions_.begin()) {
    for (const Symbol& symbol : FunctionsAt(std::prev(after)->address)) {
      if (address - symbol.address < symbol.size)
        return Range{symbol.address,
                     symbol.address + std::min(symbol.size, range.end - symbol.address)};
      if (symbol.size == 0) range.begin = symbol.address;
    }
  }
  if (after != functions_.end()) range.end = std::min(range.end, after->address);
  const auto start = [&](size_t i) {
    return unwind_table_base_ + LoadUnchecked<int32_t>(&unwind_table_[8 * i]);
  };
  size_t low = 0;
  for (size_t high = unwind_table_.size() / 8; low < high;) {
    const size_t middle = (low + high) / 2;
    start(middle) <= address ? low = middle + 1 : high = middle;
  }
  if (low > 0) range.begin = std::max(range.begin, start(low - 1));
  if (low < unwind_table_.size() / 8) range.end = std::min(range.end, start(low));
  if (range.begin == 0 || !range.Holds(address)) return std::nullopt;
  return range;
}

const Binary::ColdParts* Binary::ColdPartsOf(std::string_view symbol) {
  if (!cold_parts_) {
    cold_parts_.emplace();
    for (const Symbol& one : functions_) {
      const size_t at = one.name.rfind(".cold");
      if (at == std::string_view::npos || one.size == 0) continue;
      if (const std::optional<Range> range = RangeAround(one.address))
        (*cold_parts_)[one.name.substr(0, at)].ranges.push_back(*range);
    }
    for (size_t i = 0; i < functions_.size() && !cold_parts_->empty(); ++i) {
      const auto found = cold_parts_->find(functions_[i].name);
      if (found != cold_parts_->end()) ++found->second.owner_count;
    }
  }
  const auto found = cold_parts_->find(symbol);
  return found != cold_parts_->end() ? &found->second : nullptr;
}

std::optional<int64_t> Binary::FindData(std::string_view name, bool is_thread_local) {
  // Only a program's own variables are at a distance that is known before it runs.
  if (is_thread_local && !is_program_) return std::nullopt;
  std::optional<DataSymbols>& known = data_[is_thread_local ? 1 : 0];
  const auto add = [&](const GElf_Shdr&, int, const GElf_Sym& symbol, std::string_view own) {
    if (symbol.st_shndx == SHN_UNDEF ||
        (GELF_ST_TYPE(symbol.st_info) == STT_TLS) != is_thread_local)
      return;
    const int64_t value = symbol.st_value - (is_thread_local ? thread_block_size_ : 0);
    std::optional<int64_t>& held =
        known->try_emplace(own.substr(0, own.find('@')), value).first->second;
    if (held != value) held.reset();
  };
  if (!known) {
    known.emplace();
    for (Elf* elf : {file_.elf.get(), debug_file_.elf.get()})
      ForEachSymbol(elf, {SHT_SYMTAB, SHT_DYNSYM}, add);
  }
  const auto found = known->find(name);
  return found != known->end() ? found->second : std::nullopt;
}

bool Binary::Mentions(std::string_view dynamic_symbol) const {
  bool found = false;
  ForEachSymbol(file_.elf.get(), {SHT_DYNSYM},
                [&](auto&, int, auto&, std::string_view name) { found |= name == dynamic_symbol; });
  return found;
}

Bytes Binary::BytesAt(uint64_t address, bool code_only) const {
  for (const Segment& segment : segments_) {
    const uint64_t within = address - segment.address;
    if (within < segment.size && (segment.is_code || !code_only))
      return image_.subspan(segment.offset + within, segment.size - within);
  }
  return {};
}

Bytes Binary::CodeAt(uint64_t address) const { return BytesAt(address, true); }

std::optional<uint64_t> Binary::FileOffset(uint64_t address) const {
  const Bytes bytes = BytesAt(address, false);
  if (bytes.empty()) return std::nullopt;
  return bytes.data() - image_.data();
}

bool Binary::IsMappedTwice(uint64_t offset) const {
  const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  return std::ranges::count_if(segments_, [&](const Segment& segment) {
           return segment.is_writable && offset / page >= segment.offset / page &&
                  offset / page <= (segment.offset + segment.size - 1) / page;
         }) > 1;
}

uint64_t Binary::InitAddress() const {
  Elf* elf = file_.elf.get();
  size_t names = 0;
  uint64_t address = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return 0;
  ForEachSection(elf, {SHT_PROGBITS}, [&](const GElf_Shdr& header, Elf_Data&) {
    if (TextAt(elf, names, header.sh_name) == ".init") address = header.sh_addr;
  });
  return CodeAt(address).empty() ? 0 : address;
}

std::optional<Cfa> Binary::CfaAt(uint64_t address) const {
  Dwarf_Frame* frame = nullptr;
  if (cfi_ == nullptr || dwarf_cfi_addrframe(cfi_, address, &frame) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, decltype(&free)> owner(frame, free);
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0) return std::nullopt;
  const std::optional<isa::Register> base = isa::FromDwarf(operations->number);
  // An expression, as in a function that aligns its stack.
  if (count != 1 || operations->atom != DW_OP_bregx || !base) return Cfa{isa::kZero, 0};
  return Cfa{*base, static_cast<int64_t>(operations->number2)};
}

std::string_view Binary::ImportAt(uint64_t slot) {
  if (!imports_) {
    Elf* elf = file_.elf.get();
    imports_.emplace();
    std::vector<std::string_view> names;
    ForEachSymbol(elf, {SHT_DYNSYM},
                  [&](auto&, int, const GElf_Sym& symbol, std::string_view name) {
                    names.push_back(GELF_ST_TYPE(symbol.st_info) != STT_OBJECT ? name : "");
                  });
    ForEachSection(elf, {SHT_RELA}, [&](const GElf_Shdr& header, Elf_Data& data) {
      GElf_Rela entry;
      for (int i = 0; (header.sh_flags & SHF_ALLOC) != 0 && gelf_getrela(&data, i, &entry); ++i) {
        const size_t index = GELF_R_SYM(entry.r_info);
        if (index != 0 && index < names.size()) imports_->emplace(entry.r_offset, names[index]);
      }
    });
  }
  const auto found = imports_->find(slot);
  return found != imports_->end() ? found->second : "";
}

std::span<const uint64_t> Binary::CallersOf(uint64_t address) {
  if (!callers_) {
    constexpr size_t kEnough = 8;
    callers_.emplace();
    for (const Symbol& symbol : functions_) {
      if (!symbol.is_exported) callers_->try_emplace(symbol.address);
    }
    for (const Segment& segment : segments_) {
      isa::FindCalls(CodeAt(segment.address), segment.address, [&](uint64_t target, uint64_t from) {
        const auto found = callers_->find(target);
        if (found != callers_->end() && found->second.size() < kEnough)
          found->second.push_back(from);
      });
    }
  }
  return (*callers_)[address];
}

OpenElf Binary::OpenPackage() const { return sdt::FindPackage(path_, debug_file_, root_); }

Dwarf* Binary::dwarf() {
  if (dwarf_) return *dwarf_;
  const OpenElf& holder = debug_file_.elf ? debug_file_ : file_;
  if (!sdt::HasDebugInformation(holder.elf.get())) return dwarf_.emplace(nullptr);
  Dwarf* dwarf = dwarf_.emplace(dwarf_begin_elf(holder.elf.get(), DWARF_C_READ, nullptr));
  if (dwarf == nullptr) {
    debug_trouble_ = fmt::format("its debug information cannot be read ({})", dwarf_errmsg(-1));
    return nullptr;
  }
  Result<OpenElf> shared = sdt::FindSharedDebugFile(dwarf, holder, root_);
  if (!shared) {
    debug_trouble_ = shared.error().message;
    dwarf_end(dwarf);
    return dwarf_.emplace(nullptr);
  }
  shared_debug_file_ = std::move(*shared);
  if (shared_debug_file_.elf) {
    shared_dwarf_ = dwarf_begin_elf(shared_debug_file_.elf.get(), DWARF_C_READ, nullptr);
    if (shared_dwarf_ != nullptr) dwarf_setalt(dwarf, shared_dwarf_);
  }
  return dwarf;
}

}  // namespace weft::functions
