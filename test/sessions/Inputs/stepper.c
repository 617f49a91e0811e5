/* Each line of input ends one call of handle(i), which returns i, and starts the next. */
#include <stdio.h>

__attribute__((noinline)) int handle(int i) {
  puts("waiting");
  fflush(stdout);
  return getchar() == EOF ? -1 : i;
}

int main(void) {
  for (int i = 0; handle(i) == i; ++i) {
  }
  return 0;
}
