#include "ctf/output_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <vector>

#include "base/file.h"
#include "ctf/metadata.h"
#include "ctf/tsdl.h"

namespace weft::ctf {
namespace {

namespace fs = std::filesystem;

struct Contents {
  bool exists = false;
  std::vector<fs::path> trace_files;  // In an order in which they can be removed.
};

Result<std::vector<fs::directory_entry>> List(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator it(folder, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    entries.push_back(*it);
  }
  if (error) return Fail("cannot read {}: {}", folder.string(), error.message());
  return entries;
}

bool HasSignature(const fs::path& metadata) {
  const Result<ScopedFd> fd = OpenFile(metadata, O_RDONLY);
  std::string start(kMetadataSignature.size(), '\0');
  return fd && read(fd->get(), start.data(), start.size()) > 0 && start == kMetadataSignature;
}

// Fails unless `folder` is missing, empty, or a finished trace and nothing else.
Result<Contents> Inspect(const fs::path& folder) {
  constexpr std::string_view kAdvice = "move it away, or choose another folder with -o";
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0) {
    if (errno == ENOENT) return Contents{};
    return FailErrno("cannot use {}", folder.string());
  }
  if (!S_ISDIR(status.st_mode)) return Fail("{} is not a folder; {}", folder.string(), kAdvice);
  WEFT_TRY_VALUE(entries, List(folder));
  Contents contents{.exists = true};
  if (entries.empty()) return contents;

  std::error_code ignored;
  const fs::path metadata = folder / kMetadataName;
  if (!fs::is_regular_file(fs::symlink_status(metadata, ignored)) || !HasSignature(metadata)) {
    return Fail("{} is neither empty nor a Weft trace; {}", folder.string(), kAdvice);
  }
  if (IsBeingWritten(folder)) {
    return Fail("{} is being written by another recorder; choose another folder with -o",
                folder.string());
  }
  // A damaged trace is replaced like any other.
  std::map<std::string, StreamNote> streams;
  const std::string text = ReadMetadata(folder).value_or("");
  for (const Block& block : SplitBlocks(text)) {
    if (block.kind != "stream") continue;
    const Note note = DecodeNote(block.json).value_or(UnknownNote{});
    if (const auto* stream = std::get_if<StreamNote>(&note)) streams[stream->name] = *stream;
  }
  const auto take = [&](const fs::directory_entry& entry, bool ours) -> Result<> {
    if (!ours || !fs::is_regular_file(entry.symlink_status(ignored))) {
      return Fail("{} is not part of the trace in {}; {}", entry.path().string(), folder.string(),
                  kAdvice);
    }
    contents.trace_files.push_back(entry.path());
    return {};
  };
  for (const fs::directory_entry& entry : entries) {
    const std::string name = entry.path().filename();
    if (name == kIndexFolderName && fs::is_directory(entry.symlink_status(ignored))) {
      WEFT_TRY_VALUE(indexes, List(entry.path()));
      for (const fs::directory_entry& index : indexes) {
        WEFT_TRY(take(
            index, index.path().extension() == ".idx" && FindStream(streams, index.path().stem())));
      }
      contents.trace_files.push_back(entry.path());
    } else if (name != kMetadataName) {
      WEFT_TRY(
          take(entry, name == kReserveName || name == kScratchName || FindStream(streams, name)));
    }
  }
  // Last, so that a removal that is interrupted leaves something still known to be a trace.
  contents.trace_files.push_back(metadata);
  return contents;
}

// Where the folder really is, so that "." and links have a name to put ".old" after.
fs::path Resolve(const std::string& folder) {
  fs::path path = folder;
  while (!path.has_filename() && path.has_relative_path()) path = path.parent_path();
  std::error_code error;
  if (path.filename() == "." || path.filename() == ".." || fs::is_symlink(path, error)) {
    if (fs::path real = fs::canonical(path, error); !error) return real;
  }
  return path;
}

Result<> MoveAside(const fs::path& folder, const Contents& contents) {
  const fs::path old = folder.string() + ".old";
  WEFT_TRY_VALUE(older, Inspect(old));
  struct stat here{};
  struct stat there{};
  if (stat(folder.c_str(), &here) != 0 ||
      (!older.exists && mkdir(old.c_str(), here.st_mode & 0777) != 0) ||
      stat(old.c_str(), &there) != 0) {
    return FailErrno("cannot create {} for the older trace", old.string());
  }
  if (here.st_dev != there.st_dev) {
    if (!older.exists) rmdir(old.c_str());
    return Fail(
        "cannot move the trace in {} to {}, on another file system; remove it, or give -o "
        "a folder inside {}",
        folder.string(), old.string(), folder.string());
  }
  for (const fs::path& file : older.trace_files) {
    if (std::remove(file.c_str()) != 0) return FailErrno("cannot remove {}", file.string());
  }
  // The files move rather than the folder, which keeps its owner and mode, and may be in use as a
  // working directory.
  for (const fs::path& file : contents.trace_files) {
    if (file.parent_path() != folder) continue;
    if (std::rename(file.c_str(), (old / file.filename()).c_str()) != 0) {
      return FailErrno("cannot move {} to {}", file.string(), old.string());
    }
  }
  return {};
}

}  // namespace

Result<> PrepareOutputFolder(const std::string& folder) {
  if (folder.empty()) return Fail("the output folder's name is empty");
  const fs::path path = Resolve(folder);
  WEFT_TRY_VALUE(contents, Inspect(path));
  if (!contents.exists) {
    std::error_code error;
    fs::create_directories(path, error);
    if (error) return Fail("cannot create {}: {}", folder, error.message());
  }
  if (faccessat(AT_FDCWD, path.c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    return FailErrno("cannot write in {}", folder);
  }
  if (contents.trace_files.empty()) return {};
  return MoveAside(path, contents);
}

}  // namespace weft::ctf
