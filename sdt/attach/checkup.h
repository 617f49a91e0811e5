// What `tracectl doctor` finds, mostly by trying it.
#pragma once

#include <vector>

#include "base/finding.h"

namespace weft::attach {

struct Checkup {
  std::vector<Finding> findings;
  bool can_build = false;
  bool can_attach = false;
};

Checkup CheckMachine();

}  // namespace weft::attach
