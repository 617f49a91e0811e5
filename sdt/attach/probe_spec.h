// What --probe and --userspace-probe take, and how its FILE is found.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/scoped_fd.h"
#include "sdt/process_maps.h"

namespace weft::attach {

struct ProbeSpec {
  // [elf:]FILE:FUNCTION or sdt:FILE:PROVIDER:NAME
  static Result<ProbeSpec> Parse(std::string_view text);

  std::string file;
  std::optional<std::string> sdt_provider;
  std::string what;

  bool has_short_name() const { return file.find('/') == std::string::npos; }
  // Whether a file that some process maps is the one that a short name means.
  bool Names(std::string_view path) const;
  // The first part of its functions' events, once the file is found to be at `path`.
  std::string Provider(std::string_view path) const;
};

struct FoundFile {
  ScopedFd fd;
  std::string path;  // As its process knows it.
  std::string root;  // Where that process's / is, or empty if it is ours.
};

// The files whose code a process maps, each once.
std::vector<sdt::MappedRange> ReadMappedFiles(pid_t pid);
std::vector<sdt::MappedRange> ReadMaps(pid_t pid);
// Even if it has been deleted, or is in another mount namespace.
std::optional<FoundFile> OpenMappedFile(pid_t pid, const sdt::MappedRange& file);

// As `pid` would find it, if that is not 0: among what it maps, and then in its own file system. A
// short name is looked for in this folder, among libraries and on the PATH, and may not be found.
Result<std::optional<FoundFile>> FindFile(const ProbeSpec& spec, pid_t pid);

}  // namespace weft::attach
