// The daemon as a process: its lock, its log, and leaving the terminal.
#pragma once

#include <string>

#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft::consumerd {

// Makes this the one daemon in `folder`, for as long as the descriptor is open. The file holds its
// process id. The error's code is EBUSY if there is another.
Result<ScopedFd> LockFolder(const std::string& folder);

// Returns only in a child, which has none of the caller's other descriptors. The parent exits once
// the child has called FinishDetaching, or with 1 if it exits first.
Result<ScopedFd> StartDetaching();
// From here on, the log and triggers' commands write to daemon.log in `folder`.
void FinishDetaching(ScopedFd parent, const std::string& folder);

// Takes the service manager's address out of the environment, and so from triggers' commands.
std::string TakeManagerAddress();
// As sd_notify(3) does. The address is a path, or after a '@' an abstract name.
Result<> TellManagerOfReadiness(const std::string& address);

// One line with the time, on standard error.
void Log(const std::string& text);

}  // namespace weft::consumerd
