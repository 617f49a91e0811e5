// What `tracectl doctor` says of the STM. It only looks.
#pragma once

#include "consumer/state.h"

namespace weft::stm {

struct Finding {
  enum class State { kOk, kLimited, kMissing };

  State state;
  std::string topic;
  std::string detail;
  std::string fix;
};

std::vector<Finding> CheckBoard(const State& state);

}  // namespace weft::stm
