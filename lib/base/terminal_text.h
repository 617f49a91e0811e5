#pragma once

#include <string>
#include <string_view>

namespace weft {

// The length of the valid UTF-8 sequence that `text` starts with, or 0 if there is none.
size_t DecodeUtf8(std::string_view text, char32_t& code_point);

// Appends `text` so that a terminal shows it and never obeys it: control characters, direction
// overrides and invalid UTF-8 become \n, \t, \r or \xNN. With `quoted`, it is put between double
// quotes, and quotes and backslashes in it are escaped too.
void AppendPrintable(std::string& out, std::string_view text, bool quoted = false);
std::string Printable(std::string_view text);

}  // namespace weft
