// What a trace says of itself, beyond its events. Each note is one line of JSON in the metadata.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "base/result.h"
#include "ctf/packet_format.h"
#include "schema/event_class.h"
#include "schema/trace_sink.h"

namespace weft::ctf {

inline constexpr uint32_t kFormatVersion = 1;

// The first note.
struct TraceNote {
  uint32_t version = kFormatVersion;
  Uuid uuid{};
  Uuid boot_id{};
  std::string host;
  uint64_t start_time = 0;
  int64_t epoch_offset = 0;  // Added to a time, gives nanoseconds since the Unix epoch.
  uint64_t snapshot_of = 0;  // These two are a SnapshotKey.
  uint64_t snapshot_time = 0;
};

struct ClassNote {
  uint32_t id = 0;
  EventClass event;
};

struct ThreadNote {
  uint32_t process = 0;
  int32_t tid = 0;
  std::string name;
};

struct NoticeNote {
  std::string text;
};

struct StreamNote {
  std::string name;
  uint64_t id = 0;
  // Where its counters stood when this chunk got it.
  uint64_t sequence = 0;
  uint64_t discarded = 0;
  bool is_split = false;  // Its files are NAME_K, and the older ones may have been removed.
};

struct FileSize {
  std::string name;
  uint64_t size = 0;
  bool operator==(const FileSize&) const = default;
};

// The trace grows again after an EndNote.
struct ResumeNote {};

// Ends a trace that was closed, stopped or repaired. Its totals reveal a missing file or packet.
struct EndNote {
  uint64_t time = 0;
  uint64_t events = 0;
  uint64_t lost = 0;
  uint64_t gaps = 0;
  std::vector<FileSize> files;
  // What went with the files that a limit removed. The totals above are without these.
  uint64_t removed_events = 0;
  uint64_t removed_lost = 0;
  // Set by repair, if the recorder did not finish: events after this time may be missing.
  std::optional<uint64_t> cut_off_time;
};

// Of a kind that a later release added.
struct UnknownNote {};

using Note = std::variant<UnknownNote, TraceNote, ClassNote, ProcessInfo, ThreadNote, NoticeNote,
                          EndNote, StreamNote, ResumeNote>;

// One line of printable ASCII.
std::string EncodeNote(const Note& note);
Result<Note> DecodeNote(std::string_view json);

std::string FormatUuid(const Uuid& uuid);
std::optional<Uuid> ParseUuid(std::string_view text);

}  // namespace weft::ctf
