// What a call-tree builder knows between two chunks, so that another can go on from there.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "analysis/call.h"
#include "analysis/parked_calls.h"

namespace weft::analysis {

// What a thread's last event left for its next to settle.
enum class Pending : uint8_t { kNothing, kTailCall, kStackSwitch };

struct OpenCalls {
  struct OfThread {
    Thread thread;
    Strand stack;
    Pending pending = Pending::kNothing;
    uint32_t tail_callee = 0;
  };

  struct OfProcess {
    uint32_t process = 0;
    uint64_t gap_end = 0;
    std::vector<std::pair<uint64_t, Strand>> coroutines;  // By address.
    std::vector<Strand> strands;
  };

  std::vector<OfThread> threads;     // By process and tid.
  std::vector<OfProcess> processes;  // Those that have such a thread, or parked calls.
  uint64_t gap_end_for_all = 0;
};

}  // namespace weft::analysis
