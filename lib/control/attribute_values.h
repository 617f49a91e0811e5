// Values as LTTng's command line and files give them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace weft::control {

// The longest that a program waits for a daemon which makes no progress.
inline constexpr uint64_t kLongestBlocking = 60'000'000'000;

// Nanoseconds. A bare number is microseconds.
Result<uint64_t> ParsePeriod(std::string_view text);
// The same, or "inf" or "-1" for kLongestBlocking.
Result<uint64_t> ParseBlockingTimeout(std::string_view text);
// A process id, or for an attribute such as "vuid" or "gid", an id or a name.
Result<int64_t> ParseAttribute(std::string_view attribute, const std::string& text);

}  // namespace weft::control
