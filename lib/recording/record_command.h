#pragma once

#include "recording/attacher.h"
#include "recording/options.h"

namespace weft::recording {

// Runs a command and records it and all its descendants, until the last has exited or a signal says
// to stop. An error means that the command did not run.
Result<Summary> RecordCommand(const std::vector<std::string>& words, const Options& options,
                              Attacher* attacher = nullptr);

}  // namespace weft::recording
