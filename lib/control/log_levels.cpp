#include "control/log_levels.h"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

namespace weft::control {
namespace {

constexpr std::string_view kNames[] = {
    "EMERG",        "ALERT",      "CRIT",           "ERR",           "WARNING",
    "NOTICE",       "INFO",       "DEBUG_SYSTEM",   "DEBUG_PROGRAM", "DEBUG_PROCESS",
    "DEBUG_MODULE", "DEBUG_UNIT", "DEBUG_FUNCTION", "DEBUG_LINE",    "DEBUG"};

}  // namespace

Result<uint8_t> ParseLogLevel(std::string_view text) {
  std::string name(text);
  std::ranges::transform(name, name.begin(), [](uint8_t c) { return std::toupper(c); });
  for (const std::string_view prefix : {"TRACE_", "WEFT_"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  if (name == "ERROR") name = "ERR";
  for (size_t level = 0; level < std::size(kNames); ++level) {
    if (name == kNames[level] || "DEBUG_" + name == kNames[level] || name == std::to_string(level))
      return static_cast<uint8_t>(level);
  }
  return Fail("'{}' is not a log level; they are {}", text, fmt::join(kNames, ", "));
}

std::string LogLevelName(uint8_t level) {
  return level < std::size(kNames) ? std::string(kNames[level]) : std::to_string(level);
}

}  // namespace weft::control
