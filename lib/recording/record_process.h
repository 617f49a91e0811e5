#pragma once

#include "recording/attacher.h"
#include "recording/options.h"

namespace weft::recording {

// Records a running process until it exits, `duration` is up or a signal says to stop.
// With a `pid` of 0, only `attacher` records. An error means that nothing was recorded.
Result<Summary> RecordProcess(pid_t pid, std::optional<uint64_t> duration, const Options& options,
                              Attacher* attacher = nullptr);

}  // namespace weft::recording
