// Where a chunk fits among the loads that its trace has, and whether it must be loaded anew.
//
// A rotated trace's chunks follow each other. A flight recorder's snapshots overlap, so each is
// given a window of time that no other load has: from the end of the one before, up to its own.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "fleet-load/chunk_files.h"
#include "fleet-load/loads.h"

namespace weft::fleet {

// In the trace's own times. Both ends are included.
struct Window {
  uint64_t since = 0;
  uint64_t until = 0;
};

struct LoadPlan {
  bool has_no_time() const { return window && window->since > window->until; }

  const Load* stored = nullptr;     // The chunk's own.
  Load* before = nullptr;           // Whose open calls it goes on with.
  std::optional<Window> window;     // A snapshot's.
  bool follows_a_snapshot = false;  // Whose events its first gaps count as lost.
  bool is_due = false;              // Whatever it holds. If not, it may still be a better copy.
};

// `files` are those of the trace that are at hand, in order. The plan points into `chain`.
LoadPlan PlanLoad(const ChunkFile& file, std::span<ChunkFile* const> files, LoadChain& chain);

// The chunk's own load, or null.
const Load* FindLoad(const LoadChain& chain, const ChunkFile& file);

// Whether any two of the loads that reach into this snapshot's time, or after it, share a time.
bool HasOverlap(const LoadChain& chain, const ChunkFile& file);

// The time from which whole loads lead up to this snapshot's, without a break.
uint64_t LoadedSince(const LoadChain& chain, const Load& load);

}  // namespace weft::fleet
