#pragma once

#include <string>
#include <string_view>

namespace weft::analysis {

// A qualified C++ name in about `limit` characters. Nested template arguments go first, then all
// template arguments, then the outer scopes. The function's own name always stays.
std::string ShortName(std::string_view name, size_t limit = 60);

}  // namespace weft::analysis
