// A chunk's metadata file, locked for as long as this object has it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/scoped_fd.h"
#include "ctf/lineage.h"

namespace weft::ctf {

class MetadataFile {
 public:
  MetadataFile(const std::string& folder, const Lineage& lineage);

  Result<> Create(const TraceNote& trace);
  // Takes over the file of a writer that died. Returns how many classes it declares.
  Result<uint32_t> Reopen();
  void Close() { fd_.Close(); }
  bool is_open() const { return static_cast<bool>(fd_); }

  void Add(const Note& note);
  // Blocks that an earlier chunk has declared.
  void Inherit(std::string blocks) { inherited_ = std::move(blocks); }
  Result<> Flush();
  // Ahead of whatever waits for Flush.
  Result<> WriteNow(std::string_view blocks);

  // The blocks of all classes, written or not.
  std::string ClassBlocks() const;
  // Replaces the file with one that starts with `trace` and lacks the notes that are out of date,
  // and those of processes that are not needed.
  Result<> Rewrite(const TraceNote& trace, const std::function<bool(uint32_t process)>& is_needed);

  uint64_t size() const { return size_; }
  uint64_t written_bytes() const { return written_bytes_; }
  size_t unwritten_size() const { return unwritten_.size(); }

 private:
  Result<std::string> ReadBack() const;
  Result<> Append(std::string_view blocks);

  std::string path_;
  const Lineage& lineage_;
  ScopedFd fd_;
  std::string inherited_;
  std::string unwritten_;
  uint64_t size_ = 0;
  uint64_t written_bytes_ = 0;
};

}  // namespace weft::ctf
