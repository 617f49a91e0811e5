// What one chunk's folder holds at one moment.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ctf/metadata.h"
#include "ctf/stream_cursor.h"

namespace weft::ctf {

struct Snapshot {
  Metadata metadata;
  uint64_t metadata_size = 0;
  std::vector<StreamFile> streams;  // By stream, the oldest file first.
  bool is_being_written = false;    // A session that has stopped is not writing.
  std::optional<uint64_t> first_time;
  std::optional<uint64_t> removed_until;  // A limit on files has removed events before this time.
};

// Whether a folder in the path is called NAME-DATE-TIME-N. Only that marks a flight recorder's
// snapshot from before there was TraceNote::snapshot_of.
bool IsInSnapshot(const std::string& folder);

// Up to what time the recorder of `folder` says that it has stored all events. 0 if it does not.
uint64_t ReadSettledTime(const std::string& folder);

Result<Snapshot> TakeSnapshot(const std::string& folder, KnownClasses* known = nullptr);

}  // namespace weft::ctf
