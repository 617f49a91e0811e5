// The rows of the table `loads`, each of which says that one chunk is stored.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "fleet-load/chunk_files.h"
#include "fleet-load/uploader.h"
#include "fleet/database.h"

namespace weft::fleet {

struct Load {
  bool is_whole() const { return damage.empty(); }
  // Makes it count in place of `earlier`, if there is one. Of loads that are made at once, the
  // better counts.
  void Outrank(const Load* earlier);

  uint64_t trace = 0;
  uint64_t chunk = 0;
  uint64_t precedence = 0;
  uint64_t start_clock = 0;
  uint64_t finish_clock = 0;
  uint64_t events = 0;
  std::string damage;
  uint64_t min_duration = 0;
  uint64_t follows = 0;       // The chunk whose open calls it went on with, or 0.
  uint64_t follows_hash = 0;  // Of the state that it was offered, or 0.
  uint64_t state_hash = 0;

  // These are not fetched.
  uint16_t day = 0;
  std::string host;
  std::string folder;
  uint64_t start = 0;
  uint64_t finish = 0;
  uint64_t lost = 0;
  std::string state;
  std::vector<std::shared_ptr<Batch>> batches;
};

// One trace's loads, by PlaceOf.
using LoadChain = std::map<uint64_t, Load>;

// A chunk can grow at its end, and snapshots can share their starts.
template <typename FileOrLoad>
uint64_t PlaceOf(const FileOrLoad& chunk, bool is_snapshot) {
  return is_snapshot ? chunk.finish_clock : chunk.start_clock;
}

// For each trace of these files, the loads that count, but for chunks that finish before all start.
Result<std::map<uint64_t, LoadChain>> FetchLoads(const Database& database,
                                                 std::span<ChunkFile* const> files);
// Empty if it has expired meanwhile.
Result<std::string> FetchState(const Database& database, const Load& load);

// Whether the tables hold each row of these loads' batches just once. A proxy that repeats a
// request, or a server that loses what it has acknowledged, would make it otherwise.
Result<bool> HasExactly(const Database& database, std::span<const Load> loads);
Result<> InsertLoads(const Database& database, std::span<const Load> loads);

}  // namespace weft::fleet
