#include "control/paths.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>

#include <ctime>
#include <filesystem>
#include <vector>

#include "abi/daemon_paths.h"

namespace weft::control {
namespace {

std::string Variable(const char* name) {
  const char* value = secure_getenv(name);
  std::error_code error;
  return value == nullptr || value[0] == '\0' ? "" : std::filesystem::absolute(value, error);
}

std::string UsersHome() {
  if (std::string home = Variable("HOME"); !home.empty()) return home;
  const passwd* user = getpwuid(geteuid());
  return user != nullptr ? user->pw_dir : "";
}

bool IsOwn(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && status.st_uid == geteuid();
}

}  // namespace

std::string Home() { return Variable(abi::kHomeVariable); }

std::string DaemonFolder() {
  if (std::string home = Home(); !home.empty()) return home;
  if (geteuid() == 0) return abi::kSystemFolder;
  const std::string user = std::to_string(geteuid());
  std::vector<std::string> folders;
  for (const std::string& parent :
       {Variable(abi::kRuntimeVariable), abi::kLoginFolderPrefix + user}) {
    if (IsOwn(parent)) folders.push_back(parent + abi::kRuntimeSubfolder);
  }
  folders.push_back(abi::kFallbackFolderPrefix + user);
  // A daemon that cron started before the user logged in is still the user's one daemon.
  for (const std::string& folder : folders) {
    if (IsOwn(folder + abi::kControlSocketName)) return folder;
  }
  return folders.front();
}

Result<> PrepareDaemonFolder(const std::string& folder) {
  const bool is_named = !Home().empty();
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::path(folder).parent_path(), error);
  // Everybody's programs offer themselves to root's daemon, whatever its umask is.
  const mode_t mode = geteuid() == 0 ? 0755 : 0700;
  if (mkdir(folder.c_str(), mode) == 0) {
    chmod(folder.c_str(), mode);
  } else if (errno != EEXIST) {
    return FailErrno("cannot create {}", folder);
  }
  struct stat status{};
  if (!is_named && (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
                    status.st_uid != geteuid() || (status.st_mode & 0022) != 0)) {
    return Fail("{} is not a folder that only you can change; remove it, or set WEFT_HOME", folder);
  }
  return {};
}

std::string SavedSessionsFolder() {
  if (const std::string home = Home(); !home.empty()) return home + "/sessions";
  const std::string config = Variable("XDG_CONFIG_HOME");
  return (config.empty() ? UsersHome() + "/.config" : config) + "/weft/sessions";
}

std::string CacheFolder() {
  if (std::string home = Home(); !home.empty()) return home;
  const std::string cache = Variable("XDG_CACHE_HOME");
  return (cache.empty() ? UsersHome() + "/.cache" : cache) + "/weft";
}

// LTTng's, since scripts look for their traces there.
std::string TracesFolder() {
  std::string home = Home();
  if (home.empty()) home = Variable("LTTNG_HOME");
  return (home.empty() ? UsersHome() : home) + "/lttng-traces";
}

std::string TimeStamp() {
  const time_t now = time(nullptr);
  tm parts{};
  char text[32];
  return {text, strftime(text, sizeof text, "%Y%m%d-%H%M%S", localtime_r(&now, &parts))};
}

SocketAddress::SocketAddress(const std::string& folder, const char* name) {
  std::string path = folder + name;
  if (path.size() >= sizeof address_.sun_path) {
    folder_ = ScopedFd(open(folder.c_str(), O_PATH | O_CLOEXEC));
    path = fmt::format("/proc/self/fd/{}{}", folder_.get(), name);
  }
  address_.sun_family = AF_UNIX;
  path.copy(address_.sun_path, sizeof address_.sun_path - 1);
}

}  // namespace weft::control
