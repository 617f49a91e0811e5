// All of `tracectl stm drain`: setting up, waiting or recording, draining, and putting back.
#pragma once

#include "consumer/state.h"
#include "recording/options.h"

namespace weft::stm {

struct DrainJob {
  std::string path;
  Choice choice;
  bool follows = false;
  std::optional<uint64_t> duration;
  std::optional<uint64_t> period;
  std::vector<std::string> command;
  recording::Options options;  // For the command. Its `on_notice` hears of all else, too.
};

struct DrainOutcome {
  uint64_t bytes = 0;
  std::string source;
  int status = 0;  // The command's.
};

Result<DrainOutcome> RunDrainJob(const State& state, DrainJob job);

}  // namespace weft::stm
