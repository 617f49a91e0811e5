#include "relay/folders.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/file.h"
#include "base/units.h"
#include "net/connection.h"
#include "store/store.h"

namespace weft::relay {
namespace {

namespace fs = std::filesystem;

// Marks a session's folder. It holds the digest of its folder key, or else of its id.
constexpr std::string_view kMarkName = "/.session";
constexpr uint64_t kMinCountPeriod = 1'000'000'000;

bool IsFolder(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

// Each run of a command claims its name again, so trying every number would take ever longer.
// Returns one that is taken, from `taken` on, and whose next is not.
uint64_t LastTaken(const std::string& path, uint64_t taken) {
  const auto is_taken = [&](uint64_t number) {
    return access(fmt::format("{}-{}", path, number).c_str(), F_OK) == 0;
  };
  uint64_t step = 1;
  for (; step < UINT32_MAX && is_taken(taken + step); step *= 2) taken += step;
  while ((step /= 2) > 0) taken += is_taken(taken + step) ? step : 0;
  return taken;
}

int64_t SizeUnder(const fs::path& folder) {
  int64_t size = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator it(folder, error);
       !error && it != fs::recursive_directory_iterator(); it.increment(error)) {
    struct stat status{};
    if (lstat(it->path().c_str(), &status) == 0 && S_ISREG(status.st_mode)) size += status.st_size;
  }
  return size;
}

}  // namespace

std::string Folders::Absolute(std::string_view folder) const {
  return fmt::format("{}/{}", settings_.output, folder);
}

std::string Folders::OwnerOf(const wire::Hello& hello) {
  return net::Digest(hello.folder_key.empty() ? hello.session_id : hello.folder_key);
}

bool Folders::IsLost(std::string_view folder, std::string_view owner) const {
  const Result<std::string> mark = ReadFile(Absolute(folder) + std::string(kMarkName));
  if (mark) return *mark != owner;
  return mark.error().system_code == ENOENT || mark.error().system_code == ENOTDIR;
}

Result<std::string> Folders::Claim(const wire::Hello& hello) const {
  std::vector<std::string> parts = {hello.host};
  for (const fs::path& part : fs::path(hello.path.empty() ? hello.name : hello.path))
    parts.push_back(part);
  if (settings_.groups_by_session) std::swap(parts[0], parts[1]);
  const std::string key = OwnerOf(hello);
  std::string folder;
  for (const std::string& part : parts) {
    const bool is_last = &part == &parts.back();
    for (uint64_t number = 1;; ++number) {
      const std::string name =
          number == 1 ? folder + part : fmt::format("{}{}-{}", folder, part, number);
      const std::string path = Absolute(name);
      const std::string mark = path + std::string(kMarkName);
      if (in_use_.contains(name) && !IsFolder(path)) continue;
      const bool is_new = mkdir(path.c_str(), 0777) == 0;
      if (!is_new && errno != EEXIST) return FailErrno("cannot create {}", path);
      if (is_new && is_last) {
        const Result<ScopedFd> fd = OpenFile(mark, O_WRONLY | O_CREAT | O_EXCL);
        const Result<> written = fd ? WriteAll(fd->get(), key, mark) : tl::unexpected(fd.error());
        if (!written) GiveBack(name);
        WEFT_TRY(written);
      }
      if (is_new || (is_last ? !hello.folder_key.empty() && ReadFile(mark, 100) == key
                             : IsFolder(path) && access(mark.c_str(), F_OK) != 0)) {
        folder = is_last ? name : name + "/";
        break;
      }
      if (is_last && hello.folder_key.empty()) number = LastTaken(Absolute(folder + part), number);
    }
  }
  return folder;
}

void Folders::GiveBack(std::string_view folder) const {
  const std::string path = Absolute(folder);
  std::error_code error;
  if (std::distance(fs::directory_iterator(path, error), {}) > 1) return;
  unlink((path + std::string(kMarkName)).c_str());
  rmdir(path.c_str());
}

int64_t Folders::CountUsage(const std::string& host) const {
  std::vector<fs::path> parents = {settings_.output};
  std::error_code error;
  if (settings_.groups_by_session)
    parents.assign(fs::directory_iterator(settings_.output, error), {});
  int64_t size = 0;
  for (const fs::path& parent : parents) {
    // Where a name was taken, a number follows it.
    for (fs::directory_iterator it(parent, error); !error && it != fs::directory_iterator();
         it.increment(error)) {
      const std::string name = it->path().filename();
      if (name == host ||
          (settings_.groups_by_session && name.substr(0, name.rfind('-')) == host)) {
        size += SizeUnder(it->path());
      }
    }
  }
  return size;
}

Result<> Folders::CheckQuota(const std::string& host, uint64_t slack) {
  if (settings_.max_sender_disk == 0) return {};
  const auto [found, is_new] = usage_.try_emplace(host);
  Usage& usage = found->second;
  const auto is_over = [&] {
    return usage.bytes >= static_cast<int64_t>(settings_.max_sender_disk + slack);
  };
  // Somebody may have made room. Counting takes at most a fiftieth of the relay's time.
  if (const uint64_t now = net::Now(); is_new || (is_over() && now >= usage.next_count_time)) {
    usage.bytes = CountUsage(host);
    usage.next_count_time = now + std::max(kMinCountPeriod, 50 * (net::Now() - now));
  }
  if (!is_over()) return {};
  return Fail("{} has used up its {} of disk (--max-sender-disk); remove some of its traces", host,
              FormatSize(settings_.max_sender_disk));
}

void Folders::AddUsage(const std::string& host, int64_t bytes) {
  if (const auto found = usage_.find(host); found != usage_.end()) found->second.bytes += bytes;
}

}  // namespace weft::relay
