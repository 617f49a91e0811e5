// Reads chunks, and sends their rows.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "ctf/trace.h"
#include "fleet-load/chunk_files.h"
#include "fleet-load/chunk_names.h"
#include "fleet-load/load_plan.h"
#include "fleet-load/uploader.h"

namespace weft::fleet {

struct ChunkCounts {
  uint64_t calls = 0;  // Without those that are still open.
  uint64_t call_rows = 0;
  uint64_t plain_events = 0;
  uint64_t lost = 0;
};

struct SentChunk {
  Load load;  // Without its precedence. Its rows count once it is stored.
  ChunkCounts counts;
};

class ChunkSender {
 public:
  ChunkSender(Uploader& uploader, const clickhouse::Patience& patience)
      : uploader_(uploader), patience_(patience) {}

  // The plan's `before` has its state, if there is one. What it gives is not whole if the uploader
  // has failed, or the loader is stopping.
  SentChunk Send(const ChunkFile& file, ctf::Trace& trace, const LoadPlan& plan,
                 uint64_t min_duration);

  // Whether the server has the classes that were sent since the last time, as HasExactly asks of
  // batches. If not, they are sent again.
  Result<bool> ConfirmClasses(const Database& database);

 private:
  void SendClasses(const ChunkNames& names);

  Uploader& uploader_;
  const clickhouse::Patience& patience_;
  std::set<std::pair<uint16_t, uint64_t>> sent_classes_;  // With their days.
  std::map<uint16_t, std::set<uint64_t>> unconfirmed_classes_;
};

// The `damage` of a snapshot that lacks its end. A later one may hold the only copy of that.
inline constexpr std::string_view kSnapshotCutOff = "the snapshot was cut off";

// Reads a chunk without sending it, for its load's `events`, `finish_clock` and `damage`.
Load Inspect(ctf::Trace& trace, const LoadPlan& plan);

}  // namespace weft::fleet
