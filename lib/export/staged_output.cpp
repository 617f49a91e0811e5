#include "export/staged_output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <random>
#include <utility>

#include "base/file.h"

namespace weft::exporting {
namespace {

namespace fs = std::filesystem;

std::string UnusedNameBeside(const fs::path& target) {
  std::random_device random;
  return target.parent_path() / fmt::format(".weft-export-{:08x}{:08x}", random(), random());
}

// Follows links, so that what a link names is replaced, and not the link.
Result<std::string> Resolve(const std::string& path) {
  std::error_code error;
  fs::path resolved = fs::absolute(path, error);
  if (!error) resolved = fs::weakly_canonical(resolved, error);
  if (error) return Fail("cannot write '{}': {}", path, error.message());
  return (resolved.has_filename() ? resolved : resolved.parent_path()).string();
}

}  // namespace

Result<StagedFile> StagedFile::Create(const std::string& path) {
  StagedFile file;
  file.name_ = path;
  if (path == "-" || path == "/dev/stdout") {
    file.name_ = "standard output";
    file.fd_ = ScopedFd(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    if (!file.fd_) return FailErrno("cannot write to standard output");
    return file;
  }
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists ? S_ISDIR(old.st_mode) : path.ends_with('/')) {
    return Fail("'{}' is a folder; give -o the name of a file", path);
  }
  if (exists && !S_ISREG(old.st_mode)) {
    WEFT_TRY_VALUE(fd, OpenFile(path, O_WRONLY));
    file.fd_ = std::move(fd);
    return file;
  }
  if (exists && access(path.c_str(), W_OK) != 0) return FailErrno("cannot replace '{}'", path);
  WEFT_TRY_VALUE(target, Resolve(path));
  WEFT_TRY(file.OpenBeside(target));
  if (exists && fchmod(file.fd_.get(), old.st_mode & 0777) != 0 && errno != EPERM) {
    return FailErrno("cannot keep the permissions of '{}'", path);
  }
  return file;
}

Result<> StagedFile::OpenBeside(const std::string& target) {
  target_ = target;
  // A file with no name vanishes even when the process is killed. Naming it later needs /proc.
  if (access("/proc/self/fd", X_OK) == 0) {
    fd_ = ScopedFd(
        open(fs::path(target).parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
    if (fd_) return {};
  }
  const std::string temporary = UnusedNameBeside(target);
  fd_ = ScopedFd(open(temporary.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
  if (!fd_) return FailErrno("cannot create '{}'", name_);
  temporary_ = temporary;
  return {};
}

StagedFile::StagedFile(StagedFile&& other) noexcept
    : name_(std::move(other.name_)),
      target_(std::move(other.target_)),
      temporary_(std::exchange(other.temporary_, {})),
      fd_(std::move(other.fd_)),
      buffer_(std::move(other.buffer_)),
      size_(other.size_),
      status_(std::move(other.status_)) {}

StagedFile::~StagedFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void StagedFile::Flush() {
  if (status_) status_ = WriteAll(fd_.get(), buffer_, name_);
  size_ += buffer_.size();
  buffer_.clear();
}

Result<uint64_t> StagedFile::Commit() {
  Flush();
  if (!status_) return tl::unexpected(status_.error());
  if (target_.empty()) return size_;
  // Some file systems report a full disk only when a descriptor is closed.
  if (close(dup(fd_.get())) != 0) return FailErrno("cannot write '{}'", name_);
  if (temporary_.empty()) {
    const std::string temporary = UnusedNameBeside(target_);
    if (linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", fd_.get()).c_str(), AT_FDCWD,
               temporary.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      return FailErrno("cannot create '{}'", name_);
    }
    temporary_ = temporary;
  }
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) {
    return FailErrno("cannot create '{}'", name_);
  }
  temporary_.clear();
  return size_;
}

Result<StagedFolder> StagedFolder::Create(const std::string& path,
                                          bool (*replaceable)(const std::string& folder)) {
  WEFT_TRY_VALUE(target, Resolve(path));
  std::error_code error;
  if (fs::exists(target, error) &&
      !(fs::is_directory(target, error) && (fs::is_empty(target, error) || replaceable(target)))) {
    return Fail(
        "'{}' exists, and is neither an empty folder nor just an earlier export; give -o "
        "another name",
        path);
  }
  StagedFolder folder;
  folder.target_ = target;
  const std::string staging = UnusedNameBeside(target);
  if (mkdir(staging.c_str(), 0777) != 0) return FailErrno("cannot create '{}'", path);
  folder.staging_ = staging;
  return folder;
}

StagedFolder::StagedFolder(StagedFolder&& other) noexcept
    : target_(std::move(other.target_)), staging_(std::exchange(other.staging_, {})) {}

StagedFolder::~StagedFolder() {
  std::error_code ignored;
  if (!staging_.empty()) fs::remove_all(staging_, ignored);
}

Result<> StagedFolder::Commit() {
  // An earlier export steps aside, and is deleted only once the new one has its name.
  const std::string aside = UnusedNameBeside(target_);
  const bool replacing = std::rename(target_.c_str(), aside.c_str()) == 0;
  if (std::rename(staging_.c_str(), target_.c_str()) != 0) {
    auto failure = FailErrno("cannot create '{}'", target_);
    if (replacing) std::rename(aside.c_str(), target_.c_str());
    return failure;
  }
  staging_ = replacing ? aside : "";
  return {};
}

}  // namespace weft::exporting
