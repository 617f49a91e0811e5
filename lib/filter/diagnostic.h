#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::filter {

// A range of bytes in a filter's text.
struct Extent {
  uint32_t begin = 0;
  uint32_t end = 0;
};

struct Diagnostic {
  std::string message;
  Extent where;

  // Three lines that are safe for a terminal: the message, the filter around the place, and a caret
  // under it. They line up when each is printed after the same prefix.
  std::vector<std::string> Lines(std::string_view source) const;
};

}  // namespace weft::filter
