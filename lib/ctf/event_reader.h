#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "ctf/trace.h"
#include "schema/event.h"

namespace weft::ctf {

struct ReadOptions {
  uint64_t since = 0;  // Both ends are included.
  uint64_t until = UINT64_MAX;
  std::vector<bool> processes;  // Those to read, by index. Empty for all.
  // Called now and then, between visits, with the part that is done, from 0 to 1.
  std::function<void(double)> on_progress;
};

// Passes the trace's events and gaps to `visitor` in time order, on the calling thread, while
// another reads and checks what comes next. Memory does not grow with the length of the trace.
// Damage is stepped over, visited as a gap, and added to `trace.damage`.
void ReadEvents(Trace& trace, const ReadOptions& options, EventVisitor& visitor);

}  // namespace weft::ctf
