// Checks a board, or the model, from a probe to a converted trace, by the commands that a user
// runs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/result.h"

namespace weft::stm {

struct Selftest {
  std::string tracectl;
  std::vector<std::string> drain_options;
  bool has_own_home = false;  // It leaves alone what `use-hardware` has set.
  std::string program;        // A build of program.c, or empty to make one.
  std::function<void(std::string_view state, std::string_view topic, const std::string& detail)>
      show;
};

// Returns whether all is well.
Result<bool> RunSelftest(const Selftest& selftest);

}  // namespace weft::stm
