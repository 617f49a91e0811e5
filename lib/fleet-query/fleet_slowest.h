// `slowest`, ranked in the server.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/slowest_calls.h"
#include "fleet-query/scope.h"

namespace weft::fleet {

// As analysis::SlowestCalls takes them.
struct Ranking {
  size_t count = 0;
  size_t spare = 0;
  size_t per_function = SIZE_MAX;
};

struct SlowGroup {
  std::string value;                      // The host or the build.
  std::vector<analysis::SlowCall> calls;  // The slowest first.
};

// One group or, with `by`, one for each host or build, that with the slowest call first. None is
// empty. The calls' functions and processes are those of the scope's catalog.
Result<std::vector<SlowGroup>> FindSlowest(Scope& scope, const Ranking& ranking,
                                           const std::string& by);

}  // namespace weft::fleet
