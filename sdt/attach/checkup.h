// What `tracectl doctor` finds, mostly by trying it.
#pragma once

#include <string>
#include <vector>

namespace weft::attach {

struct Finding {
  enum class State { kOk, kLimited, kMissing };

  State state;
  std::string topic;
  std::string detail;
  std::string fix;
};

struct Checkup {
  std::vector<Finding> findings;
  bool can_build = false;
  bool can_attach = false;
};

Checkup CheckMachine();

}  // namespace weft::attach
