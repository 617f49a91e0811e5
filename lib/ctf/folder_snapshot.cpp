#include "ctf/folder_snapshot.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/file.h"

namespace weft::ctf {
namespace {

namespace fs = std::filesystem;

struct Listed {
  uint64_t size = 0;
  std::optional<PacketHead> first;
  std::optional<uint64_t> written_size;
};

Result<std::map<std::string, Listed>> ListFiles(const std::string& folder) {
  std::map<std::string, Listed> files;
  std::error_code error;
  for (fs::directory_iterator it(folder, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    const std::string name = it->path().filename();
    if (!SplitNumber(name)) continue;
    // Through one descriptor, since the name may pass to a newer file at any time.
    const Result<ScopedFd> fd = OpenFile(it->path(), O_RDONLY | O_NONBLOCK);
    struct stat status{};
    if ((fd ? fstat(fd->get(), &status) : stat(it->path().c_str(), &status)) != 0 ||
        !S_ISREG(status.st_mode)) {
      continue;
    }
    Listed& file = files[name] = {static_cast<uint64_t>(status.st_size)};
    if (PacketHead head;
        fd && pread(fd->get(), &head, sizeof head, 0) == sizeof head && IsSound(head)) {
      file.first = head;
    }
  }
  if (error) return Fail("cannot read {}: {}", folder, error.message());
  return files;
}

void ListStreams(const std::string& folder, const std::map<std::string, Listed>& files,
                 Snapshot& snapshot) {
  const Uuid& uuid = snapshot.metadata.trace.uuid;
  const std::map<std::string, StreamNote> notes = snapshot.metadata.Streams();
  // Of each split stream: its first packet that is left, and the number of the one it began with.
  std::map<uint64_t, std::pair<PacketHead, uint64_t>> oldest;
  std::set<uint64_t> noted;
  for (const auto& [name, note] : notes) noted.insert(note.id);
  for (const auto& [name, listed] : files) {
    const PacketHead* first = listed.first && listed.first->uuid == uuid ? &*listed.first : nullptr;
    std::optional<StreamNote> note = FindStream(notes, name);
    // Its note may be damaged. But a copy of a file, under another name, is no stream.
    if (!note && first != nullptr && !noted.contains(first->stream)) {
      note = {name, first->stream, first->sequence, first->discarded};
    }
    if (!note && !listed.written_size) continue;
    if (!note) note = {name, UINT32_MAX};
    StreamFile& file = snapshot.streams.emplace_back(StreamFile{
        name, StreamPath(folder, name), IndexPath(folder, name), uuid, note->id, listed.size,
        listed.written_size, snapshot.is_being_written, note->sequence, note->discarded});
    if (note->is_split) file.first_sequence.reset();
    if (first == nullptr) continue;
    snapshot.first_time = std::min(first->begin_time, snapshot.first_time.value_or(UINT64_MAX));
    if (!note->is_split) continue;
    file.first_sequence = first->sequence;
    file.first_discarded = first->discarded;
    if (snapshot.is_being_written) file.first_checksum = first->head_checksum;
    PacketHead& head = oldest.try_emplace(note->id, *first, note->sequence).first->second.first;
    if (first->sequence < head.sequence) head = *first;
  }
  for (const auto& [id, stream] : oldest) {
    if (stream.first.sequence == stream.second) continue;
    snapshot.removed_until = std::max(stream.first.begin_time, snapshot.removed_until.value_or(0));
  }
  std::ranges::sort(snapshot.streams, {}, [](const StreamFile& file) {
    return std::pair(file.number, file.first_sequence);
  });
}

}  // namespace

bool IsInSnapshot(const std::string& folder) {
  const std::string digits = "[0-9][0-9][0-9][0-9][0-9][0-9]";
  return fnmatch(fmt::format("*-{0}[0-9][0-9]-{0}-[0-9]*/*", digits).c_str(), folder.c_str(), 0) ==
         0;
}

uint64_t ReadSettledTime(const std::string& folder) {
  const Result<ScopedFd> fd =
      OpenFile(fmt::format("{}/{}", folder, kReserveName), O_RDONLY | O_NONBLOCK);
  uint64_t twice[2] = {};
  return fd && read(fd->get(), twice, sizeof twice) == sizeof twice && twice[0] == twice[1]
             ? twice[0]
             : 0;
}

Result<Snapshot> TakeSnapshot(const std::string& folder, KnownClasses* known) {
  Snapshot snapshot{.is_being_written = IsBeingWritten(folder)};
  // Sizes come first: the metadata, read later, then covers every packet within them.
  WEFT_TRY_VALUE(files, ListFiles(folder));
  WEFT_TRY_VALUE(text, ReadMetadata(folder));
  Result<Metadata> metadata = ParseMetadata(text, known);
  if (!metadata)
    return Fail("{}/{}, offset 0: {}", folder, kMetadataName, metadata.error().message);
  snapshot.metadata = std::move(*metadata);
  snapshot.metadata_size = text.size();

  const EndNote* end = snapshot.metadata.End();
  if (end != nullptr && snapshot.is_being_written) {
    // The note may be newer than the sizes.
    snapshot.is_being_written = !std::ranges::all_of(end->files, [&](const FileSize& written) {
      const auto found = files.find(written.name);
      return found != files.end() && found->second.size == written.size;
    });
  }
  if (end != nullptr && !snapshot.is_being_written) {
    // A file that is missing reads as one that was cut to nothing.
    for (const FileSize& written : end->files) {
      if (SplitNumber(written.name) && written.name.find('/') == std::string::npos) {
        files[written.name].written_size = written.size;
      }
    }
  }
  ListStreams(folder, files, snapshot);
  // With one file to a stream, a failed write can leave none.
  if (end != nullptr && end->removed_events > 0 && !snapshot.removed_until) {
    snapshot.removed_until = end->time;
  }
  return snapshot;
}

}  // namespace weft::ctf
