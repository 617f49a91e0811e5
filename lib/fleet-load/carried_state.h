// What one chunk's load leaves for the next: the calls that are still open. It is stored with the
// load, so any loader can go on from it, even once the chunk is deleted.
// docs/formats/fleet.md has its bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "analysis/open_calls.h"
#include "fleet-load/chunk_names.h"

namespace weft::fleet {

// An open call's calls of one function.
struct Tally {
  uint32_t key = 0;  // The function.
  uint64_t count = 0;
  uint64_t time = 0;
};

// By Thread::index. Those of a thread's innermost call come last.
using Tallies = std::unordered_map<uint32_t, std::vector<Tally>>;

// Call::tag, above the two bits that analysis::AddCall uses.
inline constexpr uint64_t kHasKeptCallee = 4;
inline constexpr int kTallyStartShift = 32;

std::string EncodeState(const analysis::OpenCalls& open, const Tallies& tallies,
                        const ChunkNames& names);

struct DecodedState {
  analysis::OpenCalls open;
  Tallies tallies;
};

// Adds the processes that the chunk does not declare to `catalog` and to `names`, which is of that
// catalog. Gives nothing if the bytes are malformed, or name a class that the chunk lacks.
std::optional<DecodedState> DecodeState(std::string_view bytes, Catalog& catalog,
                                        ChunkNames& names);

}  // namespace weft::fleet
