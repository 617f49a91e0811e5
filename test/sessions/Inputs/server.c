/* Handles the lines "ID MILLISECONDS TEXT" of its input, and answers each. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft/trace.h>

struct Point {
  int x, y;
};

__attribute__((noinline)) static int dawdle(int milliseconds) {
  return usleep(1000 * milliseconds) + 1;
}

/* It ends in a jump, and only when it is slow. */
__attribute__((noinline)) int handle(int id, int milliseconds, const char* text) {
  const struct Point at = {id, -id};
  WEFT_TRACE(server, request, id, text, at);
  return milliseconds > 0 ? dawdle(milliseconds) : 0;
}

int main(void) {
  for (char line[256]; fgets(line, sizeof line, stdin) != NULL; fflush(stdout)) {
    char* rest = line;
    const int id = (int)strtol(rest, &rest, 10);
    const int milliseconds = (int)strtol(rest, &rest, 10);
    printf("%d\n", handle(id, milliseconds, rest + 1));
  }
  return 0;
}
