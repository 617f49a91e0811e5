// Where saved sessions are looked for.
#pragma once

#include "base/result.h"
#include "control/session_config.h"

namespace weft::control {

// The sessions in a file, or in the files of a folder: all of them, or those called `name`.
// Relative output paths in a file are taken from the current folder.
Result<std::vector<SessionConfig>> ReadSavedSessions(const std::string& path,
                                                     const std::string& name = "");
// Never leaves half a file. Returns its path.
Result<std::string> SaveSession(const SessionConfig& session, const std::string& folder,
                                bool replace);

}  // namespace weft::control
