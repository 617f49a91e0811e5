// Fetches what explains a slow call: its callers, its callees and the chunks that hold them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "analysis/slowest_calls.h"
#include "fleet-query/scope.h"

namespace weft::fleet {

// Enough to find a call's row again. The times are those of its last stretch.
struct CallPlace {
  static constexpr std::string_view kColumns =
      "trace, process, tid, depth, start, duration, earlier, age, function_id, flags, "
      "outcome = 'left', hex(host), hex(build)";
  static CallPlace Take(clickhouse::Rows& rows);

  uint64_t end() const { return start + duration; }
  uint64_t first_start() const { return start - age; }

  uint64_t trace = 0;
  uint64_t process = 0;
  int32_t tid = 0;
  uint64_t depth = 0;
  uint64_t start = 0;
  uint64_t duration = 0;
  uint64_t earlier = 0;
  uint64_t age = 0;
  uint64_t function_id = 0;
  uint64_t flags = 0;
  bool is_left = false;
  std::string host;
  std::string build;
};

// One for each place, with a null `call` if a load has replaced it meanwhile. Adds their processes
// and threads to the scope's catalog.
Result<std::vector<analysis::SlowCall>> Explain(Scope& scope, std::span<const CallPlace> places);

}  // namespace weft::fleet
