// WEFT_LOG's message, made when it is read.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "schema/value.h"

namespace weft {

// What printf would make of `format` and `fields`, as raw bytes. The format comes from a file, so
// it is never trusted: a conversion without a field stays as it is written, one that does not fit
// its field shows the field as text, and widths are limited.
std::string LogMessage(std::string_view format, std::span<const Value> fields);

// "message", or "message_" and so on if a field has that name.
std::string MessageKey(const EventClass& event);

}  // namespace weft
