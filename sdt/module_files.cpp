#include "sdt/module_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/file.h"
#include "recording/proc_files.h"
#include "sdt/notes.h"
#include "sdt/process_maps.h"

namespace weft::sdt {
namespace {

constexpr uint64_t kMaxDescriptorsSize = uint64_t{1} << 28;
constexpr uint64_t kMaxFlags = uint64_t{1} << 22;

// The module's descriptors as the process has them, for when its file is out of reach.
Result<probes::ModuleImage> ReadFromMemory(pid_t pid, const abi::ModuleEntry& entry,
                                           const std::string& path) {
  if (entry.descriptors_size > kMaxDescriptorsSize || entry.flag_count > kMaxFlags) {
    return Fail(
        "{} is not traced: it has over {} probes or 256 MiB of their descriptors, or the process's "
        "control page is damaged",
        path, kMaxFlags);
  }
  probes::ModuleImage image{
      .path = path,
      .descriptors_address = static_cast<int64_t>(entry.descriptors_address - entry.flags_address),
      .flag_count = entry.flag_count};
  const Result<ScopedFd> memory =
      OpenFile(fmt::format("/proc/{}/mem", recording::LiveThread(pid)), O_RDONLY);
  // Piece by piece, so that a size that is made up takes no more memory than there is to read.
  for (char piece[65536]; memory && image.descriptors.size() < entry.descriptors_size;) {
    const size_t done = image.descriptors.size();
    const ssize_t size =
        pread(memory->get(), piece, std::min(sizeof piece, entry.descriptors_size - done),
              static_cast<off_t>(entry.descriptors_address + done));
    if (size <= 0) break;
    image.descriptors.append(piece, size);
  }
  if (image.descriptors.size() == entry.descriptors_size) return image;
  return Fail(
      "{} is not traced: its file is gone or unreadable, and so is the process's memory; record as "
      "root",
      path);
}

}  // namespace

std::optional<probes::ModuleImage> ReadModuleImage(const ElfFile& file, const std::string& path) {
  const std::vector<ElfFile::Section> flags = file.Sections(abi::kFlagsSection);
  const std::vector<ElfFile::Section> descriptors = file.Sections(abi::kDescriptorsSection);
  if (flags.size() != 1 || descriptors.size() != 1 || flags[0].size > kMaxFlags * sizeof(abi::Flag))
    return std::nullopt;
  probes::ModuleImage image{path, std::string(descriptors[0].bytes),
                            static_cast<int64_t>(descriptors[0].address - flags[0].address),
                            static_cast<uint32_t>(flags[0].size / sizeof(abi::Flag))};
  image.build = file.Build();
  constexpr std::string_view kEntry = "__entry";
  for (const Note& note : ReadNotes(file)) {
    if (!note.name.ends_with(kEntry) || note.semaphore != 0 || note.provider == "call") continue;
    image.entries.push_back(
        {static_cast<int64_t>(note.address - flags[0].address),
         abi::SymbolKey(std::string_view(note.name).substr(0, note.name.size() - kEntry.size()))});
  }
  std::ranges::sort(image.entries, {}, &probes::ModuleImage::Entry::address);
  return image;
}

Result<ProcModuleFinder::File> ProcModuleFinder::Locate(pid_t pid, const abi::ModuleEntry& entry) {
  pid = recording::LiveThread(pid);
  const Result<std::string> maps = ReadFile(fmt::format("/proc/{}/maps", pid));
  if (!maps)
    return Fail("a module is not traced: {}; the process is not dumpable, so record as root",
                maps.error().message);
  const uint64_t address =
      entry.descriptors_address != 0 ? entry.descriptors_address : entry.flags_address;
  for (const MappedRange& range : ParseMaps(*maps)) {
    if (address < range.begin || address >= range.end) continue;
    File file;
    file.identity = range.device;
    file.path = range.path;
    for (const std::string& way : WaysTo(pid, range)) {
      struct stat status{};
      if (stat(way.c_str(), &status) != 0 || status.st_ino != range.inode) continue;
      file.readable_path = way;
      file.identity += fmt::format(" {}.{}", status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
      break;
    }
    // Without the file, an inode's number may have been used again.
    if (file.readable_path.empty()) file.identity += fmt::format(" {} {}", pid, entry.first_id);
    file.identity += fmt::format(" {} {}", range.inode, file.path);
    return file;
  }
  return Fail("a module is not traced: it was gone before it could be read");
}

Result<probes::ModuleImage> ProcModuleFinder::Load(pid_t pid, const abi::ModuleEntry& entry,
                                                   const File& file) {
  if (const Result<ElfFile> elf = ElfFile::Open(file.readable_path, file.path)) {
    std::optional<probes::ModuleImage> image = ReadModuleImage(*elf, file.path);
    if (image && image->flag_count == entry.flag_count &&
        image->descriptors.size() == entry.descriptors_size) {
      return std::move(*image);
    }
  }
  return ReadFromMemory(pid, entry, file.path);
}

}  // namespace weft::sdt
