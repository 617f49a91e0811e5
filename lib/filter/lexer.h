#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <tl/expected.hpp>

#include "filter/diagnostic.h"

namespace weft::filter {

struct Token {
  enum class Kind : uint8_t { kEnd, kName, kInteger, kReal, kString, kSymbol };

  Kind kind = Kind::kEnd;
  Extent where;
  std::string_view spelling;
  uint64_t word = 0;    // An integer, or the bits of a double.
  std::string pattern;  // A string, in the form that PatternMatches takes.
  bool has_wildcard = false;
};

// The last token is kEnd.
tl::expected<std::vector<Token>, Diagnostic> Tokenize(std::string_view source);

}  // namespace weft::filter
