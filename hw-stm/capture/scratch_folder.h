#pragma once

#include <cstdlib>
#include <filesystem>

#include "base/result.h"

namespace weft::stm {

// Owns a new folder, and all that is put in it.
class ScratchFolder {
 public:
  static Result<ScratchFolder> Make(const std::string& prefix) {
    ScratchFolder folder;
    std::string path = prefix + ".XXXXXX";
    if (mkdtemp(path.data()) == nullptr) return FailErrno("cannot create {}", path);
    folder.path_ = std::move(path);
    return folder;
  }

  ScratchFolder() = default;
  ScratchFolder(ScratchFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  ScratchFolder& operator=(ScratchFolder&& other) noexcept {
    path_.swap(other.path_);
    return *this;
  }
  ~ScratchFolder() {
    std::error_code ignored;
    if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace weft::stm
