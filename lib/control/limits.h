// What a daemon takes. docs/sessions.md and docs/triggers.md list these.
#pragma once

#include <cstddef>

namespace weft::control {

inline constexpr size_t kMaxRequestSize = size_t{4} << 20;
inline constexpr size_t kMaxSessions = 1024;
inline constexpr size_t kMaxChannels = 64;          // In a session.
inline constexpr size_t kMaxRules = 4096;           // In a channel; and exclusions in a rule.
inline constexpr size_t kMaxPatternSize = 4096;     // Also of an exclusion, and of a capture.
inline constexpr size_t kMaxTrackedValues = 65536;  // Of one attribute.

}  // namespace weft::control
