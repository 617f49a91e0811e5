#include "tracectl/probe_location.h"

#include <cstdlib>
#include <filesystem>
#include <sstream>

namespace weft::tracectl {

std::string AbsoluteProbeLocation(const std::string& location) {
  const size_t start = location.starts_with("elf:") || location.starts_with("sdt:") ? 4 : 0;
  const size_t end = location.find(':', start);
  if (end == std::string::npos) return location;
  const std::string file = location.substr(start, end - start);
  // LTTng looks in the current folder and then along the PATH. What is left is a library's name.
  const char* path = std::getenv("PATH");
  std::istringstream folders(std::string(".:") + (path != nullptr ? path : ""));
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::error_code error;
    const std::filesystem::path found = std::filesystem::absolute(std::filesystem::path(folder) / file, error);
    if (file.find('/') != std::string::npos || std::filesystem::is_regular_file(found, error))
      return location.substr(0, start) + found.lexically_normal().string() + location.substr(end);
  }
  return location;
}

}  // namespace weft::tracectl
