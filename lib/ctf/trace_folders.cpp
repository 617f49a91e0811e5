// Finds the traces under a folder.
#include <algorithm>
#include <filesystem>

#include "ctf/trace.h"

namespace weft::ctf {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxFolderDepth = 16;

bool HasMetadata(const fs::path& folder) {
  std::error_code ignored;
  return fs::is_regular_file(folder / kMetadataName, ignored);
}

void FindUnder(const fs::path& folder, int depth, std::vector<std::string>& found) {
  std::error_code ignored;
  if (HasMetadata(folder) || (depth > 0 && (fs::exists(folder / "stream_0", ignored) ||
                                            fs::exists(folder / "channel0_0", ignored)))) {
    found.push_back(folder);
    return;
  }
  if (depth == kMaxFolderDepth) return;
  std::error_code error;
  for (fs::directory_iterator it(folder, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    // A trace that `record` moved aside is not a part of the one that replaced it.
    const fs::path& path = it->path();
    const bool replaced = path.extension() == ".old" && HasMetadata(folder / path.stem());
    if (!replaced && !path.filename().string().starts_with('.') && it->is_directory(ignored)) {
      FindUnder(path, it->is_symlink(ignored) ? kMaxFolderDepth : depth + 1, found);
    }
  }
  // Opening it reports why it cannot be listed.
  if (error) found.push_back(folder);
}

}  // namespace

Result<std::vector<std::string>> FindTraceFolders(const std::string& folder) {
  std::error_code error;
  const fs::file_status status = fs::status(folder, error);
  if (status.type() == fs::file_type::not_found) {
    return Fail("there is no trace at {}; name its folder, or make one with tracectl record",
                folder);
  }
  if (error) return Fail("cannot read {}: {}", folder, error.message());
  if (!fs::is_directory(status)) return Fail("{} is a file, and a trace is a folder", folder);
  fs::path root = folder;
  while (!root.has_filename() && root.has_relative_path()) root = root.parent_path();
  std::vector<std::string> found;
  FindUnder(root, 0, found);
  if (found.empty()) {
    return Fail("{} is not a trace: {} is missing, and there is none up to {} folders below",
                folder, (root / kMetadataName).string(), kMaxFolderDepth);
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace weft::ctf
