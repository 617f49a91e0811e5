// Saved sessions are LTTng's XML, so that its files load. docs/formats/saved-sessions.md has more.
#pragma once

#include <string_view>

#include "base/result.h"
#include "control/session_config.h"

namespace weft::control {

inline constexpr std::string_view kSavedSessionSuffix = ".lttng";
inline constexpr size_t kMaxSavedSessionSize = size_t{16} << 20;

std::string WriteSavedSession(const SessionConfig& session);
// `file` is for the errors, which also give the line.
Result<std::vector<SessionConfig>> ParseSavedSessions(std::string_view text, std::string_view file);

}  // namespace weft::control
