#include "sdt/debug_files.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <zlib.h>

#include <filesystem>
#include <sstream>

#include "base/file.h"

namespace weft::sdt {
namespace {

namespace fs = std::filesystem;

std::string Hex(const void* bytes, ssize_t size) {
  std::string text;
  for (ssize_t i = 0; i < size; ++i)
    text += fmt::format("{:02x}", static_cast<const uint8_t*>(bytes)[i]);
  return text;
}

std::string BuildId(Elf* elf) {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
  return Hex(bytes, size);
}

std::vector<std::string> DebugFolders(const std::string& root) {
  std::vector<std::string> folders;
  const char* extra = std::getenv("WEFT_DEBUG_PATH");
  std::istringstream list(extra != nullptr ? extra : "");
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.push_back(folder);
  }
  if (!root.empty()) folders.push_back(root + "/usr/lib/debug");
  folders.emplace_back("/usr/lib/debug");
  return folders;
}

std::vector<std::string> ByBuildId(const std::string& id, const std::string& root) {
  std::vector<std::string> paths;
  for (const std::string& folder : DebugFolders(root)) {
    if (id.size() > 2)
      paths.push_back(
          fmt::format("{}/.build-id/{}/{}.debug", folder, id.substr(0, 2), id.substr(2)));
  }
  return paths;
}

OpenElf TryOpen(const std::string& path) {
  return OpenElf::Of(OpenRegularFile(path).value_or(ScopedFd()));
}

fs::path PathOf(const OpenElf& file) {
  std::error_code ignored;
  return fs::read_symlink(fmt::format("/proc/self/fd/{}", file.fd.get()), ignored);
}

uint32_t Checksum(Elf* elf) {
  size_t size = 0;
  const char* bytes = elf_rawfile(elf, &size);
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes), size);
}

}  // namespace

Result<ScopedFd> OpenRegularFile(const std::string& path) {
  WEFT_TRY_VALUE(place, OpenFile(path, O_PATH));
  struct stat status{};
  if (fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return Fail("{} is not a regular file", path);
  return OpenFile(fmt::format("/proc/self/fd/{}", place.get()), O_RDONLY);
}

OpenElf OpenElf::Of(ScopedFd fd) {
  elf_version(EV_CURRENT);
  struct stat status{};
  OpenElf file{std::move(fd)};
  if (fstat(file.fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) return file;
  file.elf = {elf_begin(file.fd.get(), ELF_C_READ_MMAP, nullptr), elf_end};
  if (elf_kind(file.elf.get()) != ELF_K_ELF) file.elf.reset();
  return file;
}

bool HasDebugInformation(Elf* elf) {
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    const char* name = elf_strptr(elf, names, header.sh_name);
    if (name != nullptr && (!strcmp(name, ".debug_info") || !strcmp(name, ".zdebug_info")))
      return true;
  }
  return false;
}

OpenElf FindDebugFile(Elf* elf, const std::string& path, const std::string& root,
                      std::string& trouble) {
  if (HasDebugInformation(elf)) return {};
  const std::string id = BuildId(elf);
  std::vector<std::string> candidates = ByBuildId(id, root);
  GElf_Word checksum = 0;
  if (const char* link = dwelf_elf_gnu_debuglink(elf, &checksum)) {
    const std::string folder = fs::path(path).parent_path();
    for (const std::string& prefix : {root, std::string()}) {
      if (link != fs::path(path).filename())
        candidates.push_back(fmt::format("{}{}/{}", prefix, folder, link));
      candidates.push_back(fmt::format("{}{}/.debug/{}", prefix, folder, link));
      if (root.empty()) break;
    }
    for (const std::string& debug : DebugFolders(root)) {
      candidates.push_back(fmt::format("{}{}/{}", debug, folder, link));
      candidates.push_back(fmt::format("{}/{}", debug, link));
    }
  }
  std::string mismatch;
  for (const std::string& candidate : candidates) {
    OpenElf file = TryOpen(candidate);
    if (!file.fd) continue;
    if (file.elf &&
        (id.empty() ? Checksum(file.elf.get()) == checksum : BuildId(file.elf.get()) == id))
      return file;
    mismatch =
        fmt::format("its debug file {} {}, so it is not used; install or make the one that matches",
                    candidate, file.elf ? "is of another build" : "is damaged");
  }
  trouble = mismatch;
  return {};
}

Result<OpenElf> FindSharedDebugFile(Dwarf* dwarf, const OpenElf& holder, const std::string& root) {
  const char* name = nullptr;
  const void* bytes = nullptr;
  const ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &bytes);
  if (size <= 0) return OpenElf();
  const std::string id = Hex(bytes, size);
  std::vector<std::string> candidates = ByBuildId(id, root);
  const std::string named = PathOf(holder).parent_path() / name;
  candidates.push_back(root + named);
  candidates.push_back(named);
  for (const std::string& candidate : candidates) {
    OpenElf file = TryOpen(candidate);
    if (file.elf && BuildId(file.elf.get()) == id) return file;
  }
  return Fail("its debug information needs {}, which is missing or of another build", name);
}

OpenElf FindPackage(const std::string& path, const OpenElf& debug_file, const std::string& root) {
  std::vector<std::string> stems = {root + path};
  if (debug_file.elf) {
    stems.push_back(PathOf(debug_file));
    stems.push_back(PathOf(debug_file).replace_extension());
  }
  for (const std::string& folder : DebugFolders(root))
    stems.push_back(folder / fs::path(path).filename());
  for (const std::string& stem : stems) {
    if (OpenElf file = TryOpen(stem + ".dwp"); file.elf) return file;
  }
  return {};
}

}  // namespace weft::sdt
