// An executable or library, as far as unwinding needs it. All processes that map it share one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/scoped_fd.h"
#include "sdt/frame_rule.h"
#include "sdt/source_places.h"

struct Dwfl;

namespace weft::sdt {

// What there is to know of one address.
struct CodeSite {
  std::vector<std::string> places;  // From StackWriter::EncodePlace, innermost first.
  std::optional<FrameRule> rule;
};

class CodeFile {
 public:
  // `path` is as the process knows it, whose root folder is `root`. Opens the separate debug file
  // at once, since that folder may go, but reads little until the first SiteAt. Null if `fd` is no
  // ELF file.
  static std::unique_ptr<CodeFile> Open(const ScopedFd& fd, const std::string& path,
                                        const std::string& root);
  CodeFile(const CodeFile&) = delete;
  CodeFile& operator=(const CodeFile&) = delete;
  ~CodeFile();

  // `offset` is in the file. `is_probe` counts only the first time.
  const CodeSite& SiteAt(uint64_t offset, bool is_probe) {
    const auto known = sites_.find(offset);
    return known != sites_.end() ? known->second : sites_[offset] = Describe(offset, is_probe);
  }

 private:
  struct Segment {
    uint64_t offset;
    uint64_t size;
    uint64_t address;
  };
  struct Callbacks;

  explicit CodeFile(std::string path) : path_(std::move(path)) {}
  CodeSite Describe(uint64_t offset, bool is_probe);

  std::string path_;
  Dwfl* session_ = nullptr;
  Dwfl_Module* module_ = nullptr;
  ScopedFd debug_file_;  // Until libdwfl asks for it.
  uint16_t machine_ = 0;
  std::vector<Segment> segments_;
  std::optional<SourcePlaces> places_;
  std::unordered_map<uint64_t, CodeSite> sites_;
};

}  // namespace weft::sdt
