/* stm_events KIND COUNT: events with one 32-bit field, hand-written or a function's entries. */
#include <stdlib.h>
#include <string.h>
#include <weft/trace.h>

__attribute__((noinline)) void step(unsigned n) { __asm__ volatile("" : : "r"(n)); }

int main(int argc, char** argv) {
  if (argc != 3) return 1;
  const unsigned count = strtoul(argv[2], NULL, 10);
  if (strcmp(argv[1], "function") == 0) {
    for (unsigned n = 0; n < count; ++n) step(n);
  } else {
    for (unsigned n = 0; n < count; ++n) WEFT_TRACE(bench, number, n);
  }
  return 0;
}
