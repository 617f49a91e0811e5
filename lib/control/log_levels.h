#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace weft::control {

// From "TRACE_INFO", "WEFT_INFO", "info" or "6".
Result<uint8_t> ParseLogLevel(std::string_view text);
std::string LogLevelName(uint8_t level);  // "INFO"

}  // namespace weft::control
