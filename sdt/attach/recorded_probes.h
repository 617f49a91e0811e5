// `tracectl record --probe`.
#pragma once

#include "recording/attacher.h"
#include "recording/options.h"

namespace weft::attach {

struct RecordedProbes {
  std::vector<std::string> specs;
  bool all_processes = false;
  std::string command;  // The program that is to be launched, or empty.
};

// `options` must outlast it.
Result<std::unique_ptr<recording::Attacher>> MakeAttacher(const RecordedProbes& probes,
                                                          const recording::Options& options);

}  // namespace weft::attach
