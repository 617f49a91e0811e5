#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace weft {

// Bytes, from "4096", "64M", "100 MiB" or "1.5g". The multiples are powers of 1024.
Result<uint64_t> ParseSize(std::string_view text);

// Nanoseconds, from "250us", "5 ms", "1.5h" or "1m30s". Only zero needs no unit.
Result<uint64_t> ParseDuration(std::string_view text);

std::string FormatSize(uint64_t bytes);      // "1.1 GiB"
std::string FormatDuration(uint64_t nanos);  // "20.12 ms"

}  // namespace weft
