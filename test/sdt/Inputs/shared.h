#pragma once

#include <weft/trace.h>

struct Pair {
  long first, second;
};

// Both objects have a copy, and the linker keeps one.
template <typename T>
__attribute__((noinline)) T Twice(T value) {
  WEFT_TRACE(own, twice, value);
  return 2 * value;
}

extern "C" int Work(int n, double ratio, Pair pair, const char* text);
