#include "fleet-load/chunk_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "ctf/folder_snapshot.h"
#include "ctf/trace.h"
#include "fleet/identity.h"
#include "fleet/tables.h"

namespace weft::fleet {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxKnownClasses = 20'000;
constexpr std::string_view kArchives = "archives";

uint64_t SignatureOfFile(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return 0;
  return Hash(fmt::format("{} {} {} {}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                          status.st_ctim.tv_nsec));
}

uint64_t SignatureOf(const std::string& folder) {
  return SignatureOfFile(fs::path(folder) / ctf::kMetadataName) +
         (ctf::IsBeingWritten(folder) ? 1 : 0);
}

uint64_t SignatureOfAll(const std::string& folder) {
  uint64_t signature = 0;
  std::error_code error;
  for (fs::directory_iterator it(folder, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    signature += SignatureOfFile(it->path());
  }
  return signature;
}

// The finished chunk's own folder, archives/NAME, if `folder` is in one.
fs::path ArchiveOf(fs::path folder) {
  constexpr int kMaxDepth = 4;  // As in ust/uid/1000/64-bit.
  for (int depth = 0; depth <= kMaxDepth; ++depth, folder = folder.parent_path()) {
    const std::string name = folder.filename();
    const bool is_dated =
        name.size() > 9 && name.find_first_not_of("0123456789") == 8 && name[8] == 'T';
    if (is_dated && folder.parent_path().filename() == kArchives) return folder;
  }
  return {};
}

// It was archived or deleted just after it was listed.
bool IsGone(const std::string& folder) {
  std::error_code error;
  return fs::is_empty(folder, error) || error == std::errc::no_such_file_or_directory;
}

ChunkFile Examine(const std::string& folder, ctf::KnownClasses& known) {
  ChunkFile chunk{.folder = folder,
                  .signature = SignatureOf(folder),
                  .streams_signature = SignatureOfAll(folder)};
  if (known.size() > kMaxKnownClasses) known.clear();
  const Result<ctf::Snapshot> snapshot = ctf::TakeSnapshot(folder, &known);
  const bool has_writer = ctf::IsBeingWritten(folder);
  if (snapshot ? snapshot->is_being_written : has_writer) {
    chunk.state = ChunkFile::State::kBeingWritten;
    return chunk;
  }
  if (!snapshot) {
    chunk.fault = snapshot.error().message;
    return chunk;
  }
  const ctf::EndNote* end = snapshot->metadata.End();
  chunk.state = ChunkFile::State::kFinished;
  const ctf::TraceNote& note = snapshot->metadata.trace;
  chunk.trace = TraceId(note);
  chunk.chunk = ChunkId(note);
  chunk.is_snapshot = note.snapshot_of != 0;
  chunk.start_clock = note.start_time;
  chunk.finish_clock = end != nullptr ? end->time : 0;
  if (chunk.is_snapshot) {
    chunk.start_clock = std::min(note.start_time, note.snapshot_time);
    chunk.finish_clock = note.snapshot_time;
  }
  chunk.events = end != nullptr ? end->events : 0;
  chunk.day = (std::max(chunk.start_clock, chunk.finish_clock) + note.epoch_offset) / kDay;
  chunk.can_grow = has_writer || end == nullptr || (end->cut_off_time && ArchiveOf(folder).empty());
  return chunk;
}

}  // namespace

Result<std::vector<std::string>> ListChunkFolders(const std::string& root) {
  Result<std::vector<std::string>> folders = ctf::FindTraceFolders(root);
  if (std::error_code ignored; !folders && fs::is_directory(root, ignored)) folders.emplace();
  return folders;
}

Result<std::map<std::string, ChunkFile>*> ChunkFinder::Scan() {
  WEFT_TRY_VALUE(folders, ListChunkFolders(root_));
  ctf::KnownClasses known;
  std::map<std::string, ChunkFile> found;
  for (const std::string& folder : folders) {
    auto node = chunks_.extract(folder);
    const auto is_as_before = [&](const ChunkFile& chunk) {
      return !HasChanged(chunk) &&
             (!chunk.is_damaged || chunk.streams_signature == SignatureOfAll(folder));
    };
    if (node && is_as_before(node.mapped())) {
      found.insert(std::move(node));
      continue;
    }
    ChunkFile chunk = Examine(folder, known);
    if (chunk.state != ChunkFile::State::kUnreadable || !IsGone(folder)) {
      found.emplace(folder, std::move(chunk));
    }
  }
  chunks_ = std::move(found);
  return &chunks_;
}

bool HasChanged(const ChunkFile& chunk) { return SignatureOf(chunk.folder) != chunk.signature; }

Result<> DeleteChunk(const ChunkFile& chunk) {
  const auto remove = [](const std::string& path) -> Result<> {
    if (unlink(path.c_str()) == 0 || errno == ENOENT) return {};
    return FailErrno("{} is stored, but cannot be deleted", path);
  };
  const Result<ctf::Snapshot> snapshot = ctf::TakeSnapshot(chunk.folder);
  if (!snapshot || HasChanged(chunk)) return {};
  for (const ctf::StreamFile& file : snapshot->streams) {
    WEFT_TRY(remove(file.index_path));
    WEFT_TRY(remove(file.path));
  }
  fs::path folder = chunk.folder;
  rmdir((folder / ctf::kIndexFolderName).c_str());
  WEFT_TRY(remove(folder / ctf::kReserveName));
  WEFT_TRY(remove(folder / ctf::kMetadataName));
  const fs::path archive = ArchiveOf(folder);
  while (rmdir(folder.c_str()) == 0 && !archive.empty() && folder != archive) {
    folder = folder.parent_path();
  }
  return {};
}

}  // namespace weft::fleet
