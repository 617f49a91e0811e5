// What /proc/PID/maps says.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace weft::sdt {

struct MappedRange {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  bool is_writable = false;
  bool is_code = false;
  std::string device;
  ino_t inode = 0;
  std::string path;  // As the process knew it, even if it has been deleted since.
};

std::vector<MappedRange> ParseMaps(std::string_view text);

// The one path that is certain to lead to its file. It takes privilege.
std::string MapFilesPath(pid_t thread, const MappedRange& range);
// All that may. The caller checks the inode.
std::vector<std::string> WaysTo(pid_t thread, const MappedRange& range);

}  // namespace weft::sdt
