// Values as JSON: always valid UTF-8, with nothing that a terminal obeys. docs/reading.md has the
// form of each kind of value.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "schema/value.h"

namespace weft {

// Each byte that is not UTF-8 becomes U+FFFD. Returns whether there were none.
bool AppendJsonString(std::string& out, std::string_view text);

// A number, or a string beyond 2^53.
void AppendJsonUnsigned(std::string& out, uint64_t number);

// For each value that is not shown whole, these add "path":"why" to `incomplete`, with commas
// between, so that the caller need only put braces around it. A path is like `o.items[2].name`.
void AppendValueJson(std::string& out, const Value& value, std::string_view path,
                     std::string& incomplete);
// An object, with `message` first for a class with a format.
void AppendFieldsJson(std::string& out, const EventClass& event, std::span<const Value> fields,
                      std::string& incomplete);

// Appends ,"incomplete":{...} unless there is nothing in it.
void AppendIncompleteKey(std::string& out, std::string_view incomplete);

}  // namespace weft
