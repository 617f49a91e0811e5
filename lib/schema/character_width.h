#pragma once

#include <cstddef>

namespace weft {

// How many columns a terminal gives a character, whatever the locale. It knows the common combining
// marks, the East Asian scripts and emoji.
constexpr size_t CharacterWidth(char32_t c) {
  if (c >= 0x300 && c < 0x370) return 0;
  const bool is_wide = (c >= 0x1100 && c < 0x1160) || (c >= 0x2e80 && c < 0xa4d0) ||
                       (c >= 0xac00 && c < 0xd7a4) || (c >= 0xf900 && c < 0xfb00) ||
                       (c >= 0xff00 && c < 0xff61) || (c >= 0x1f300 && c < 0x40000);
  return is_wide ? 2 : 1;
}

}  // namespace weft
