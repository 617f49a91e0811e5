// Outputs that take their name only when they are whole, so that a failure or a kill never leaves
// half of one, or harms what had that name before.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft::exporting {

class StagedFile {
 public:
  // "-" is standard output. That, a pipe or a device is written directly.
  static Result<StagedFile> Create(const std::string& path);

  StagedFile(StagedFile&& other) noexcept;
  ~StagedFile();

  // Append to the buffer, then call Drain now and then.
  std::string& buffer() { return buffer_; }
  void Drain() {
    if (buffer_.size() >= kBufferSize) Flush();
  }
  // The first failure to write, after which nothing more is written.
  const Result<>& status() const { return status_; }

  // Returns the size of the file.
  Result<uint64_t> Commit();

 private:
  static constexpr size_t kBufferSize = size_t{256} << 10;

  StagedFile() = default;
  void Flush();
  Result<> OpenBeside(const std::string& target);

  std::string name_;       // For messages.
  std::string target_;     // Empty when writing directly.
  std::string temporary_;  // Empty while the file has no name.
  ScopedFd fd_;
  std::string buffer_;
  uint64_t size_ = 0;
  Result<> status_;
};

class StagedFolder {
 public:
  // What is at `path` must be an empty folder, or one that `replaceable` recognises.
  static Result<StagedFolder> Create(const std::string& path,
                                     bool (*replaceable)(const std::string& folder));

  StagedFolder(StagedFolder&& other) noexcept;
  ~StagedFolder();

  const std::string& staging_path() const { return staging_; }
  const std::string& final_path() const { return target_; }  // Absolute.
  Result<> Commit();

 private:
  StagedFolder() = default;

  std::string target_;
  std::string staging_;
};

}  // namespace weft::exporting
