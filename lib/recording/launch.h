#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "recording/signal_watch.h"

namespace weft::recording {

// Says what a shell would, before anything has changed, if `name` cannot be run.
Result<> CheckRunnable(const std::string& name);

// Starts `words`. Its orphans become this process's children. It calls exec only after
// `before_exec` has returned.
Result<pid_t> Launch(const std::vector<std::string>& words, const SignalWatch& signals,
                     const std::function<void(pid_t)>& before_exec = {});

}  // namespace weft::recording
