#include "cc/installation.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <stdexcept>
#include <vector>

namespace weft::cc {
namespace {

namespace fs = std::filesystem;

bool IsNumber(const std::string& text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
}

bool CanRun(const std::string& path) {
  std::error_code error;
  return access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path, error);
}

// Empty if it is not there. A link to the wrapper itself is passed over.
std::string FindOnPath(const std::string& name) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::string candidate = fs::path(folder.empty() ? "." : folder) / name;
    std::error_code error;
    if (CanRun(candidate) && !fs::equivalent(candidate, "/proc/self/exe", error)) return candidate;
  }
  return "";
}

// Every layout has the compiler itself as clang-N, in the folder that its other names lead to.
std::string VersionOf(const std::string& compiler, const std::vector<std::string>& versions) {
  std::error_code error;
  const fs::path real = fs::canonical(compiler, error);
  for (const std::string& version : versions) {
    if (fs::equivalent(real, real.parent_path() / ("clang-" + version), error)) return version;
  }
  return "";
}

std::string FindRelease(const std::string& driver, const std::string& version) {
  if (std::string found = FindOnPath(driver + "-" + version); !found.empty()) return found;
  for (const std::string& candidate :
       {FindOnPath(driver), WEFT_LLVM_BINDIR "/" + driver,
        std::string("/usr/lib/llvm-").append(version).append("/bin/").append(driver)}) {
    if (CanRun(candidate) && VersionOf(candidate, {version}) == version) return candidate;
  }
  return "";
}

// The one that this was built with comes first, and then the newest.
std::vector<std::string> PluginVersions(const std::string& folder) {
  constexpr std::string_view kStem = "weft-clang-";
  std::vector<std::string> versions;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string stem = entry.path().stem();
    if (stem.starts_with(kStem) && entry.path().extension() == ".so") {
      versions.push_back(stem.substr(kStem.size()));
    }
  }
  std::ranges::sort(versions, std::greater(), [](const std::string& version) {
    return std::pair(version == WEFT_LLVM_VERSION, version);
  });
  return versions;
}

std::string Choices(const std::vector<std::string>& versions) {
  std::string text;
  for (const std::string& version : versions)
    text += (text.empty() ? "clang-" : " or clang-") + version;
  return text;
}

}  // namespace

Installation::Installation()
    : prefix_(fs::read_symlink("/proc/self/exe").parent_path().parent_path()) {}

std::string Installation::Libraries(const std::string& target) const {
  std::string own = prefix_ + "/lib";
  if (target.empty() || target == WEFT_TARGET) return own;
  return own + "/" + target;
}

std::string Installation::PluginFor(const std::string& version) const {
  return prefix_ + "/lib/weft/weft-clang-" + version + ".so";
}

Compiler Installation::FindCompiler(const std::string& driver, const std::string& wanted) const {
  std::vector<std::string> versions = PluginVersions(prefix_ + "/lib/weft");
  if (versions.empty()) {
    throw std::runtime_error("there is no plugin in " + prefix_ +
                             "/lib/weft; move Weft's tree as a whole, or install it again");
  }
  if (IsNumber(wanted)) {
    if (std::ranges::find(versions, wanted) == versions.end()) {
      throw std::runtime_error("there is no plugin for Clang " + wanted + " in " + prefix_ +
                               "/lib/weft; use " + Choices(versions));
    }
    versions = {wanted};
  } else if (!wanted.empty()) {
    const std::string path = wanted.find('/') == std::string::npos ? FindOnPath(wanted) : wanted;
    if (!CanRun(path)) {
      throw std::runtime_error(
          "WEFT_CLANG names '" + wanted +
          "', which is not a program; give a major version, or a Clang's path");
    }
    // If it is of another release, weft.so will say so.
    return {path, PluginFor(VersionOf(path, versions))};
  }
  for (const std::string& version : versions) {
    if (std::string path = FindRelease(driver, version); !path.empty()) {
      return {std::move(path), PluginFor(version)};
    }
  }
  throw std::runtime_error("cannot find " + Choices(versions) +
                           "; install it, or set WEFT_CLANG to its path");
}

}  // namespace weft::cc
