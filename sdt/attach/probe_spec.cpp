#include "attach/probe_spec.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/file.h"
#include "functions/names.h"
#include "isa/isa.h"
#include "recording/proc_files.h"
#include "sdt/debug_files.h"

namespace weft::attach {
namespace {

namespace fs = std::filesystem;
using sdt::MappedRange;

std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string> Split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) {
    if (!part.empty()) parts.push_back(std::move(part));
  }
  return parts;
}

// A colon may be part of a path, if a file is there.
size_t EndOfFile(std::string_view text) {
  const size_t first = text.find(':');
  std::error_code ignored;
  for (size_t colon = first; colon != std::string_view::npos; colon = text.find(':', colon + 1)) {
    if (fs::is_regular_file(text.substr(0, colon), ignored)) return colon;
  }
  return first;
}

bool IsNativeElf(const ScopedFd& fd) {
  Elf64_Ehdr header{};
  return pread(fd.get(), &header, sizeof header, 0) == sizeof header &&
         std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
         header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == isa::kMachine.elf_machine;
}

std::string RootOf(pid_t pid) {
  if (pid == 0) return "";
  const std::string folder = fmt::format("/proc/{}", recording::LiveThread(pid));
  std::error_code ignored;
  const bool is_ours = fs::equivalent(folder + "/ns/mnt", "/proc/self/ns/mnt", ignored) &&
                       fs::equivalent(folder + "/root", "/", ignored);
  return is_ours ? "" : folder + "/root";
}

std::string Variable(pid_t pid, const std::string& name) {
  if (pid == 0) return std::getenv(name.c_str()) != nullptr ? std::getenv(name.c_str()) : "";
  for (const std::string& one :
       Split(ReadFile(fmt::format("/proc/{}/environ", pid)).value_or(""), '\0')) {
    if (one.starts_with(name + "=")) return one.substr(name.size() + 1);
  }
  return "";
}

// `path` is absolute, and so may a link on the way be, which is then taken within `root`.
std::optional<FoundFile> OpenWithin(const std::string& root, fs::path path) {
  std::error_code error;
  for (int links = 0; !root.empty() && links < 16 && fs::is_symlink(root + path.string(), error);
       ++links)
    path = (path.parent_path() / fs::read_symlink(root + path.string(), error)).lexically_normal();
  ScopedFd fd(open((root + path.string()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!fd) return std::nullopt;
  if (fs::path real = root.empty() ? fs::canonical(path, error) : path; !real.empty())
    path = std::move(real);
  return FoundFile{std::move(fd), path, root};
}

std::optional<FoundFile> FindByShortName(const ProbeSpec& spec, pid_t pid) {
  const std::string root = RootOf(pid);
  std::error_code error;
  std::vector<std::string> paths;
  if (root.empty()) paths.push_back(fs::absolute(spec.file, error));
  for (const std::string& folder : Split(Variable(pid, "LD_LIBRARY_PATH"), ':')) {
    const fs::path absolute = fs::absolute(folder, error);
    for (fs::directory_iterator entry(root + absolute.string(), error);
         !error && entry != fs::directory_iterator(); entry.increment(error)) {
      if (spec.Names(entry->path().native())) paths.push_back(absolute / entry->path().filename());
    }
  }
  // The loader's cache ends in a table of texts, among them the path of every library.
  for (std::string& text : Split(ReadFile(root + "/etc/ld.so.cache").value_or(""), '\0')) {
    if (text.starts_with('/') && spec.Names(text)) paths.push_back(std::move(text));
  }
  for (const std::string& folder : Split(Variable(pid, "PATH"), ':'))
    paths.push_back(fs::absolute(folder, error) / spec.file);
  for (const std::string& path : paths) {
    if (std::optional<FoundFile> found = OpenWithin(root, path); found && IsNativeElf(found->fd))
      return found;
  }
  return std::nullopt;
}

}  // namespace

Result<ProbeSpec> ProbeSpec::Parse(std::string_view text) {
  constexpr size_t kMaxSize = 16 << 10;
  if (text.size() > kMaxSize)
    return Fail("the probe '{:.60}...' is longer than 16 KiB; shorten it with a glob", text);
  std::string_view rest = Trimmed(text);
  const bool is_sdt = rest.starts_with("sdt:");
  if (is_sdt || rest.starts_with("elf:")) rest.remove_prefix(4);
  const auto malformed = [&] {
    return Fail("cannot read the probe '{}': write {}", text,
                is_sdt ? "sdt:FILE:PROVIDER:NAME"
                       : "FILE:FUNCTION, as in libc:malloc or ./server:'Store::*'");
  };
  const size_t end = EndOfFile(rest);
  if (end == std::string_view::npos || end == 0) return malformed();
  ProbeSpec spec{std::string(rest.substr(0, end))};
  rest.remove_prefix(end + 1);
  if (is_sdt) {
    const size_t colon = rest.find(':');
    if (colon == std::string_view::npos || colon == 0) return malformed();
    spec.sdt_provider = rest.substr(0, colon);
    rest.remove_prefix(colon + 1);
  }
  spec.what = Trimmed(rest);
  if (spec.what.empty() || spec.what.starts_with(':')) return malformed();
  return spec;
}

bool ProbeSpec::Names(std::string_view path) const {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const std::string own = functions::ShortName(path);
  const auto goes_on_with_version = [&](std::string_view whole, char separator) {
    return whole.size() > file.size() + 1 && whole.starts_with(file) &&
           whole[file.size()] == separator &&
           std::isdigit(static_cast<unsigned char>(whole[file.size() + 1])) != 0;
  };
  return name == file || own == file || own == "lib" + file || goes_on_with_version(name, '.') ||
         goes_on_with_version(own, '-');
}

std::string ProbeSpec::Provider(std::string_view path) const {
  const std::string own = functions::ShortName(path);
  return file.starts_with("/proc/") || own == "lib" + file ? own : functions::ShortName(file);
}

std::vector<MappedRange> ReadMaps(pid_t pid) {
  return sdt::ParseMaps(
      ReadFile(fmt::format("/proc/{}/maps", recording::LiveThread(pid))).value_or(""));
}

std::vector<MappedRange> ReadMappedFiles(pid_t pid) {
  std::vector<MappedRange> files;
  for (MappedRange& range : ReadMaps(pid)) {
    const bool repeats =
        !files.empty() && files.back().inode == range.inode && files.back().path == range.path;
    if (range.is_code && range.path.starts_with('/') && !repeats) files.push_back(std::move(range));
  }
  return files;
}

std::optional<FoundFile> OpenMappedFile(pid_t pid, const MappedRange& file) {
  const std::string root = RootOf(pid);
  const pid_t thread = recording::LiveThread(pid);
  if (ScopedFd fd = sdt::OpenRegularFile(sdt::MapFilesPath(thread, file)).value_or(ScopedFd()))
    return FoundFile{std::move(fd), file.path, root};
  // That takes more privilege than the rest of attaching does.
  for (const std::string& way : sdt::WaysTo(thread, file)) {
    ScopedFd fd = sdt::OpenRegularFile(way).value_or(ScopedFd());
    if (struct stat status{}; fstat(fd.get(), &status) == 0 && status.st_ino == file.inode)
      return FoundFile{std::move(fd), file.path, root};
  }
  return std::nullopt;
}

Result<std::optional<FoundFile>> FindFile(const ProbeSpec& spec, pid_t pid) {
  std::error_code error;
  const fs::path absolute = fs::absolute(spec.file, error).lexically_normal();
  const std::string real = fs::weakly_canonical(absolute, error);
  for (const MappedRange& file : pid != 0 ? ReadMappedFiles(pid) : std::vector<MappedRange>()) {
    if (spec.has_short_name() ? !spec.Names(file.path) : file.path != absolute && file.path != real)
      continue;
    if (std::optional<FoundFile> found = OpenMappedFile(pid, file)) return found;
  }
  if (spec.has_short_name()) return FindByShortName(spec, pid);
  for (const std::string& root : {RootOf(pid), std::string()}) {
    if (std::optional<FoundFile> found =
            OpenWithin(root, root.empty() ? fs::absolute(spec.file, error) : absolute))
      return found;
  }
  return FailErrno("cannot open {}", spec.file);
}

}  // namespace weft::attach
