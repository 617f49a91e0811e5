#include "shared.h"

int counter = -5;
long table[] = {10, 20, 30, 40};

// Identical but for their probes, which must keep them apart.
extern "C" __attribute__((noinline)) int Left(int n) { return n + counter; }
extern "C" __attribute__((noinline)) int Right(int n) { return n + counter; }

extern "C" __attribute__((visibility("hidden"))) int Dead(int n) {
  WEFT_TRACE(own, dead, n);
  return Twice<short>(n);
}

extern "C" __attribute__((noinline)) int Work(int n, double ratio, Pair pair, const char* text) {
  WEFT_TRACE(own, work, counter, table[n], ratio, pair, text);
  const int left = Left(n);
  return left + Right(Twice(n));
}
