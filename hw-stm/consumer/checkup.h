// What `tracectl doctor` says of the STM. It only looks.
#pragma once

#include "base/finding.h"
#include "consumer/state.h"

namespace weft::stm {

std::vector<Finding> CheckBoard(const State& state);

}  // namespace weft::stm
