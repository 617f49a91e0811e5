// Loads the finished chunks under a folder, so that each call counts once whatever goes wrong.
//
// A chunk's rows are sent first, in batches with random ids, and count for nothing until one row of
// `loads` lists those ids. So a try that fails, or a second loader, leaves only rows that no query
// sees. The loader itself remembers nothing that it needs: it can be killed at any time.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "fleet-load/chunk_sender.h"
#include "fleet/database.h"

namespace weft::fleet {

struct LoadOptions {
  std::string folder;
  uint64_t min_duration = 0;
  std::optional<uint64_t> retention;  // Nanoseconds.
  bool follows = false;               // Until the database's Patience is stopping.
  bool deletes = false;
  std::function<void(const std::string&)> on_message;
  std::function<void(const SentChunk&)> on_stored;
};

struct LoadSummary {
  ChunkCounts counts;
  // These count chunks.
  uint64_t loaded = 0;
  uint64_t already_loaded = 0;
  uint64_t deleted = 0;
  uint64_t expired = 0;
  // As the folder was last seen.
  uint64_t being_written = 0;
  uint64_t damaged = 0;
};

// `summary` is right after an error too.
Result<> LoadFolder(const Database& database, const LoadOptions& options, LoadSummary& summary);

}  // namespace weft::fleet
