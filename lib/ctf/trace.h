// A trace that is open for reading: one folder, or all the traces under one, read as one.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/result.h"
#include "ctf/stream_cursor.h"
#include "schema/catalog.h"
#include "schema/event_shape.h"

namespace weft::ctf {

inline constexpr uint32_t kUndeclared = UINT32_MAX;

// One folder with a metadata file. Its ids are its own; the catalog's are shared by all chunks.
struct Chunk {
  std::string folder;
  std::string host;
  std::vector<StreamFile> streams;
  std::vector<uint32_t> class_indexes;  // By class id. May be kUndeclared.
  std::unordered_map<uint32_t, uint32_t> process_indexes;
  uint64_t time_shift = 0;  // Added to its times, if it is from another boot.
  bool is_being_written = false;
  // Its events outside these times are left to other snapshots.
  uint64_t since = 0;
  uint64_t until = UINT64_MAX;

  uint32_t ProcessIndex(uint32_t process) const {
    const auto found = process_indexes.find(process);
    return found != process_indexes.end() ? found->second : kUndeclared;
  }
};

struct Trace {
  std::string folder;
  Catalog catalog;
  std::vector<EventShape> shapes;  // By class index.
  std::vector<Chunk> chunks;
  std::vector<Gap> gaps;  // By begin time. Reading finds more, where there is damage.
  uint64_t stream_bytes = 0;
  uint64_t bytes = 0;  // With the metadata and indexes.
  // The recorder stopped without closing the trace. Events after this time may be missing.
  std::optional<uint64_t> cut_off_time;
  // What was found so far. Reading adds to it.
  std::set<Damage> damage;
};

// `folder` if it holds a metadata file, or else the folders under it that do, by name.
Result<std::vector<std::string>> FindTraceFolders(const std::string& folder);

// Reads the metadata and finds the gaps. Fails only if there is nothing to read.
Result<Trace> OpenTrace(const std::string& folder);
// Where reading a chunk finds a gap, this gives it the catalog's process and times.
Gap ToCatalogGap(const Trace& trace, const Chunk& chunk, Gap gap);

}  // namespace weft::ctf
