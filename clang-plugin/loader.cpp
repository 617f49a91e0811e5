// weft.so. A plugin for another release of Clang would fail to load with an undefined symbol, or
// crash; this has no ties to any release, so it can pick the right one or say what is wrong.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

[[noreturn]] void Refuse(const std::string& reason) {
  std::fprintf(stderr, "error: weft: %s\n", reason.c_str());
  _exit(1);
}

std::string HostMajorVersion() {
  // clang::getClangFullVersion(), as in "Debian clang version 19.1.7 (3)".
  auto* full_version = reinterpret_cast<std::string (*)()>(
      dlsym(RTLD_DEFAULT, "_ZN5clang19getClangFullVersionB5cxx11Ev"));
  const std::string text = full_version != nullptr ? full_version() : "";
  const std::string marker = "version ";
  const size_t start = text.find(marker);
  if (start == std::string::npos) return "";
  const std::string version = text.substr(start + marker.size());
  return version.substr(0, version.find('.'));
}

std::string OwnFolder() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&OwnFolder), &self);
  char* resolved = realpath(self.dli_fname, nullptr);
  const std::string path = resolved != nullptr ? resolved : self.dli_fname;
  std::free(resolved);
  return path.substr(0, path.rfind('/') + 1);
}

std::string PluginFor(const std::string& version) {
  return OwnFolder() + "weft-clang-" + version + ".so";
}

// As in "19 or 22".
std::string InstalledVersions() {
  std::string versions;
  for (int version = 1; version < 100; ++version) {
    if (access(PluginFor(std::to_string(version)).c_str(), F_OK) != 0) continue;
    versions += (versions.empty() ? "" : " or ") + std::to_string(version);
  }
  return versions;
}

[[gnu::constructor]] void LoadPlugin() {
  const std::string version = HostMajorVersion();
  const std::string path = PluginFor(version);
  if (access(path.c_str(), F_OK) != 0) {
    const std::string versions = InstalledVersions();
    if (versions.empty()) Refuse("there is no " + path + "; move Weft's tree as a whole");
    Refuse("this plugin is for Clang " + versions + ", but the compiler is " +
           (version.empty() ? "not a Clang that takes plugins" : "Clang " + version) +
           "; build with weft-cc or clang-" + versions.substr(0, versions.find(' ')));
  }
  if (dlopen(path.c_str(), RTLD_LAZY) == nullptr) Refuse(dlerror());
}

}  // namespace
