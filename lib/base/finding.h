// One thing that `tracectl doctor` says of the machine.
#pragma once

#include <string>

namespace weft {

struct Finding {
  enum class State { kOk, kLimited, kMissing };

  State state;
  std::string topic;
  std::string detail;
  std::string fix;
};

}  // namespace weft
