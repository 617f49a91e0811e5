#pragma once

#include "bytecode.h"

namespace weft::filter {

struct Text {
  bool EndsAt(size_t index) const { return index == size || (ends_at_nul && data[index] == 0); }

  const uint8_t* data = nullptr;
  size_t size = 0;
  bool cut = false;          // Only its start is known.
  bool ends_at_nul = false;  // Then `size` is only a bound.
};

// In `pattern`, `*` stands for any run of bytes and a backslash quotes the next byte. Cut text
// matches only if it would whatever its end is.
inline bool PatternMatches(const uint8_t* pattern, size_t size, const Text& text) {
  size_t p = 0;
  size_t t = 0;
  size_t after_star = 0;  // 0 until there has been a star.
  size_t star_end = 0;
  for (;;) {
    if (p < size && pattern[p] == '*') {
      if (++p == size) return true;
      after_star = p;
      star_end = t;
      continue;
    }
    if (text.EndsAt(t)) return p == size && !text.cut;
    const size_t literal = p + 1 < size && pattern[p] == '\\' ? p + 1 : p;
    if (literal < size && pattern[literal] == text.data[t]) {
      p = literal + 1;
      ++t;
    } else if (after_star != 0) {
      p = after_star;
      t = ++star_end;
      // Nothing can match before the next copy of the byte that follows the star.
      if (const uint8_t first = pattern[p]; first != '\\') {
        while (!text.EndsAt(t) && text.data[t] != first) ++t;
        star_end = t;
      }
    } else {
      return false;
    }
  }
}

inline bool SameText(const Text& left, const Text& right) {
  if (left.cut || right.cut) return false;
  size_t i = 0;
  for (; !left.EndsAt(i) && !right.EndsAt(i); ++i) {
    if (left.data[i] != right.data[i]) return false;
  }
  return left.EndsAt(i) && right.EndsAt(i);
}

}  // namespace weft::filter
