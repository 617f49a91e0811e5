#include "ctf/metadata.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"
#include "ctf/tsdl.h"

namespace weft::ctf {
namespace {

// TSDL strings and notes are escaped, so this occurs nowhere else.
constexpr std::string_view kNotePrefix = "// weft {";
constexpr size_t kChecksumDigits = 16;
constexpr off_t kMaxMetadataSize = off_t{1} << 30;

std::string ChecksumText(std::string_view text) {
  return fmt::format("{:016x}", Checksum(TextBytes(text)));
}

// The start of the next line that holds a note.
size_t FindNoteLine(std::string_view text, size_t from) {
  while (from < text.size() && !text.substr(from).starts_with(kNotePrefix)) {
    from = text.find('\n', from);
    if (from != std::string_view::npos) ++from;
  }
  return from < text.size() ? from : std::string_view::npos;
}

// `block` is without its last newline, and its note's line starts at `line`.
Result<Note> ParseBlock(std::string_view block, size_t line) {
  const size_t json = line + kNotePrefix.size() - 1;
  if (block.size() < json + 2 + kChecksumDigits) return Fail("a note is incomplete");
  const size_t digits = block.size() - kChecksumDigits;
  if (block.substr(digits) != ChecksumText(block.substr(0, digits))) {
    return Fail("a block does not match its checksum");
  }
  return DecodeNote(block.substr(json, digits - 1 - json));
}

}  // namespace

void AppendBlock(std::string& metadata, const Note& note) {
  const size_t start = metadata.size();
  if (const auto* trace = std::get_if<TraceNote>(&note)) metadata += TraceTsdl(*trace);
  if (const auto* declared = std::get_if<ClassNote>(&note)) {
    metadata += EventTsdl(declared->id, declared->event);
  }
  metadata.append(kNotePrefix.substr(0, kNotePrefix.size() - 1)).append(EncodeNote(note)) += ' ';
  metadata += ChecksumText(std::string_view(metadata).substr(start)) + "\n";
}

Result<std::string> ReadMetadata(const std::string& folder) {
  const std::string path = fmt::format("{}/{}", folder, kMetadataName);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return FailErrno("cannot open {}", path);
  if (!S_ISREG(status.st_mode)) return Fail("{} is not a regular file", path);
  if (status.st_size > kMaxMetadataSize) {
    return Fail("{} is over the limit of {}; read it with babeltrace2, and rotate longer sessions",
                path, FormatSize(kMaxMetadataSize));
  }
  return ReadFile(path, kMaxMetadataSize);
}

Result<Metadata> ParseMetadata(std::string_view text, KnownClasses* known) {
  if (text.empty()) return Fail("it is empty");
  if (!text.starts_with(kMetadataSignature) && FindNoteLine(text, 0) == std::string_view::npos) {
    if (kMetadataSignature.starts_with(text)) return Fail("it ends inside its first block");
    const bool is_ctf = text.starts_with("/* CTF 1.8") || text.starts_with("\x57\x1d\xd1\x75") ||
                        text.starts_with("\x75\xd1\x1d\x57") || text.starts_with("\x1e{");
    if (is_ctf) return Fail("it is another tracer's CTF, not Weft's; read it with babeltrace2");
    return Fail("it is not the metadata of a Weft trace");
  }
  Metadata metadata;
  for (size_t start = 0; start < text.size();) {
    const size_t line = FindNoteLine(text, start);
    const size_t end = line == std::string_view::npos ? line : text.find('\n', line);
    if (end == std::string_view::npos) {
      if (start == 0) return Fail("it ends inside its first block");
      metadata.faults.push_back({start, "the file ends inside a block", true});
      break;
    }
    const std::string_view block = text.substr(start, end - start);
    const uint64_t key = Checksum(TextBytes(block));
    if (known != nullptr && start != 0 && known->contains(key)) {
      metadata.classes.push_back(known->at(key));
      start = end + 1;
      continue;
    }
    Result<Note> note = ParseBlock(block, line - start);
    if (start == 0) {
      // Damage to the TSDL alone must not cost the whole trace. Each packet repeats the uuid.
      if (!note && end > line + kNotePrefix.size() + kChecksumDigits) {
        metadata.faults.push_back({0, note.error().message});
        const size_t json = line + kNotePrefix.size() - 1;
        note = DecodeNote(text.substr(json, end - kChecksumDigits - 1 - json));
      }
      const TraceNote* trace = note ? std::get_if<TraceNote>(&*note) : nullptr;
      if (trace == nullptr) return Fail("its first block is damaged");
      if (trace->version > kFormatVersion) {
        return Fail("it has format version {}, and this Weft reads up to {}; use a newer Weft",
                    trace->version, kFormatVersion);
      }
      metadata.trace = *trace;
    } else if (auto* declared = note ? std::get_if<ClassNote>(&*note) : nullptr) {
      metadata.classes.push_back(std::make_shared<ClassNote>(std::move(*declared)));
      if (known != nullptr) known->emplace(key, metadata.classes.back());
    } else if (note) {
      metadata.notes.push_back(std::move(*note));
    } else {
      metadata.faults.push_back({start, note.error().message});
    }
    start = end + 1;
  }
  return metadata;
}

std::map<std::string, StreamNote> Metadata::Streams() const {
  std::map<std::string, StreamNote> streams;
  for (const Note& note : notes) {
    if (const auto* stream = std::get_if<StreamNote>(&note)) streams[stream->name] = *stream;
  }
  return streams;
}

const EndNote* Metadata::End() const {
  for (auto note = notes.rbegin(); note != notes.rend(); ++note) {
    if (std::holds_alternative<ResumeNote>(*note)) break;
    if (const auto* end = std::get_if<EndNote>(&*note)) return end;
  }
  return nullptr;
}

std::vector<Block> SplitBlocks(std::string_view text) {
  constexpr std::string_view kKindPrefix = R"({"note":")";
  std::vector<Block> blocks;
  for (size_t start = 0;;) {
    const size_t line = FindNoteLine(text, start);
    const size_t end = line == std::string_view::npos ? line : text.find('\n', line);
    if (end == std::string_view::npos) return blocks;
    Block& block = blocks.emplace_back(Block{text.substr(start, end + 1 - start)});
    const size_t json = line + kNotePrefix.size() - 1;
    if (end > json + kKindPrefix.size() + kChecksumDigits) {
      block.json = text.substr(json, end - kChecksumDigits - 1 - json);
      block.kind = block.json.substr(kKindPrefix.size());
      block.kind = block.kind.substr(0, block.kind.find('"'));
    }
    start = end + 1;
  }
}

std::optional<StreamNote> FindStream(const std::map<std::string, StreamNote>& streams,
                                     const std::string& name) {
  const auto parts = SplitNumber(name);
  if (!parts) return std::nullopt;
  if (const auto found = streams.find(name); found != streams.end() && !found->second.is_split) {
    return found->second;
  }
  if (const auto found = streams.find(std::string(parts->first));
      found != streams.end() && found->second.is_split) {
    return found->second;
  }
  if (parts->first == "stream") return StreamNote{name, parts->second};
  return std::nullopt;
}

Result<> LockForWriting(int fd, const std::string& path) {
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  // A file system without locks still takes a trace.
  if (fcntl(fd, F_OFD_SETLK, &lock) != 0 && (errno == EAGAIN || errno == EACCES)) {
    return Fail("{} is being written by another recorder", path);
  }
  return {};
}

bool IsBeingWritten(const std::string& folder) {
  const Result<ScopedFd> fd =
      OpenFile(fmt::format("{}/{}", folder, kMetadataName), O_RDONLY | O_NONBLOCK);
  struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
  return fd && fcntl(fd->get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace weft::ctf
