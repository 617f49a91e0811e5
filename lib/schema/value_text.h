// Values as people read them. Nothing in the result is obeyed by a terminal.
#pragma once

#include <span>
#include <string>

#include "schema/value.h"

namespace weft {

// 42, "text", {tenant=42, limit=1000}, [1, 2, … 98 more], 5ms, <secret>
void AppendValueText(std::string& out, const Value& value);

// key="x", o={tenant=42}. A class with a format starts with message="...".
void AppendFieldsText(std::string& out, const EventClass& event, std::span<const Value> fields);

// <secret>, <unavailable>, <unreadable 0x10> or <not followed 0x10>, if the value is one of those.
bool AppendPlaceholder(std::string& out, const Value& value);

}  // namespace weft
