#include "cc/build_cache.h"

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>

namespace weft::cc {

// It sets this for its children, so that they do not call it again.
bool IsUnderCcache() { return std::getenv("CCACHE_DISABLE") != nullptr; }

void AppendInputs(const Words& files, const std::string& output) {
  std::ofstream file;
  if (!output.empty() && output != "-") file.open(output, std::ios::app);
  std::ostream& out = output.empty() || output == "-" ? std::cout : file;
  for (const std::string& path : files) {
    std::ostringstream content;
    content << std::ifstream(path).rdbuf();
    // ccache undoes no escapes. It cannot find such a file, and then goes by the hash alone.
    const bool plain = path.find_first_of("\"\\\n") == std::string::npos;
    out << "\n# 1 \"" << (plain ? path : "unnamed input of Weft") << "\"\n/* "
        << std::hash<std::string_view>()(content.view()) << " */\n";
  }
  if (!out.flush()) throw std::runtime_error("cannot append to the preprocessed text " + output);
}

void ExportInputs(const Words& files) {
  const char* before = std::getenv("CCACHE_EXTRAFILES");
  std::string all = before != nullptr ? before : "";
  for (const std::string& path : files) all += (all.empty() ? "" : ":") + path;
  setenv("CCACHE_EXTRAFILES", all.c_str(), 1);
}

}  // namespace weft::cc
