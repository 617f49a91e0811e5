#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "ctf/stream_cursor.h"

namespace weft::ctf {

struct RepairReport {
  std::vector<Damage> mended;
  uint64_t indexes_rebuilt = 0;
  uint64_t events = 0;
  uint64_t lost = 0;  // With those that the damage cost, where their number is known.
  // Since the trace's start. Events after this time may be missing.
  std::optional<uint64_t> cut_off_after;
  std::vector<std::string> stray_files;  // Not ours to remove, but babeltrace2 refuses them.
};

// Makes the trace in `folder` whole: every packet that can be read stays, and a gap takes the place
// of each that cannot. A trace that is whole is not touched. It is safe to interrupt and run again.
Result<RepairReport> RepairTrace(const std::string& folder, bool dry_run = false);

}  // namespace weft::ctf
