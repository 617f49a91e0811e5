#pragma once

#include <string>
#include <string_view>

namespace weft::sdt {

// "Store::get(int) const". It is `symbol` itself if that is not mangled, or if the text would be
// longer than 64 KiB: each few bytes of a symbol can double it.
std::string Demangle(std::string_view symbol);

}  // namespace weft::sdt
