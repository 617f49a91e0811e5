#include "sdt/code_file.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>

#include <algorithm>

#include "schema/context_layout.h"
#include "sdt/debug_files.h"

namespace weft::sdt {
namespace {

// libdwfl closes what it is given.
int CopyFor(const ScopedFd& fd) { return fcntl(fd.get(), F_DUPFD_CLOEXEC, 0); }

}  // namespace

struct CodeFile::Callbacks {
  static int FindDebugFile(Dwfl_Module* module, void** user_data, const char* name, Dwarf_Addr base,
                           const char* file, const char* link, GElf_Word checksum, char** found) {
    const ScopedFd opened = std::move(static_cast<CodeFile*>(*user_data)->debug_file_);
    if (opened) return CopyFor(opened);
    // It also asks for the part that dwz has shared between files.
    return dwfl_build_id_find_debuginfo(module, user_data, name, base, file, link, checksum, found);
  }
  static constexpr Dwfl_Callbacks kAll = {.find_debuginfo = FindDebugFile};
};

std::unique_ptr<CodeFile> CodeFile::Open(const ScopedFd& fd, const std::string& path,
                                         const std::string& root) {
  std::unique_ptr<CodeFile> file(new CodeFile(path));
  file->session_ = dwfl_begin(&Callbacks::kAll);
  const int copy = CopyFor(fd);
  if (copy < 0) return nullptr;
  // At its own addresses, whatever those of a process are.
  file->module_ = dwfl_report_elf(file->session_, path.c_str(), path.c_str(), copy, 0, true);
  if (file->module_ == nullptr) {
    close(copy);
    return nullptr;
  }
  dwfl_report_end(file->session_, nullptr, nullptr);
  void** user_data = nullptr;
  dwfl_module_info(file->module_, &user_data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  *user_data = file.get();

  Dwarf_Addr bias = 0;
  Elf* elf = dwfl_module_getelf(file->module_, &bias);
  GElf_Ehdr header;
  if (gelf_getehdr(elf, &header) == nullptr) return nullptr;
  file->machine_ = header.e_machine;
  for (int i = 0; i < header.e_phnum; ++i) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf, i, &segment) != nullptr && segment.p_type == PT_LOAD)
      file->segments_.push_back({segment.p_offset, segment.p_filesz, segment.p_vaddr + bias});
  }
  // Not by libdwfl's own search, which knows of no other root and may ask a server.
  std::string unused_trouble;
  file->debug_file_ = FindDebugFile(elf, path, root, unused_trouble).fd;
  return file;
}

CodeFile::~CodeFile() { dwfl_end(session_); }

CodeSite CodeFile::Describe(uint64_t offset, bool is_probe) {
  const auto segment = std::ranges::find_if(
      segments_, [offset](const Segment& one) { return offset - one.offset < one.size; });
  if (segment == segments_.end()) return {{StackWriter::EncodePlace({.module = path_})}};
  const uint64_t address = offset - segment->offset + segment->address;

  CodeSite site;
  if (!places_) places_.emplace(module_);
  for (const SourcePlace& place : places_->At(address, is_probe)) {
    site.places.push_back(
        StackWriter::EncodePlace({0, place.function, place.file, place.line, path_}));
  }
  for (const auto find_cfi : {dwfl_module_eh_cfi, dwfl_module_dwarf_cfi}) {
    Dwarf_Addr bias = 0;
    Dwarf_CFI* cfi = find_cfi(module_, &bias);
    if (cfi == nullptr) continue;
    site.rule = FrameRule::Find(cfi, address - bias, machine_);
    if (site.rule) break;
    // A signal handler returns to the very start of its trampoline, which no call comes before.
    site.rule = FrameRule::Find(cfi, address - bias + 1, machine_);
    if (site.rule && site.rule->is_signal_frame()) break;
    site.rule.reset();
  }
  return site;
}

}  // namespace weft::sdt
