#include "tracectl/probe_location.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "attach/probe_spec.h"
#include "functions/names.h"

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
    const std::filesystem::path found =
        std::filesystem::absolute(std::filesystem::path(folder) / file, error);
    if (file.find('/') != std::string::npos || std::filesystem::is_regular_file(found, error))
      return location.substr(0, start) + found.lexically_normal().string() + location.substr(end);
  }
  return location;
}

std::string DefaultProbePattern(const std::string& location, bool is_for_calls) {
  const Result<attach::ProbeSpec> spec = attach::ProbeSpec::Parse(location);
  if (!spec) return "*";  // The daemon says what is wrong with it.
  std::string name = spec->what;
  if (const size_t open = name.find('(');
      open != std::string::npos && !name.ends_with("operator()")) {
    name.resize(open == 0 ? 0 : name.find_last_not_of(' ', open - 1) + 1);
    name.erase(0, name.find_last_of(" *&") + 1);
  }
  name = functions::FunctionName(name.substr(0, name.find('@')));
  const std::string provider = spec->sdt_provider.value_or(functions::ShortName(spec->file));
  if (is_for_calls) return fmt::format("{}:{}", spec->has_short_name() ? "*" : provider, name);
  name = fmt::format("{}_{}", provider, name);
  std::ranges::replace_if(name, [](char c) { return c == ':' || c == '*'; }, '_');
  return name;
}

}  // namespace weft::tracectl
