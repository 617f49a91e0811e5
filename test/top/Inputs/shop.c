/* Does as each line of its input says, and answers with a line. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <weft/trace.h>

struct Order {
  int tenant;
};

/* Fails for every tenth number. A slow order takes at least 2 ms. */
WEFT_FUNCTION static int handle(long number, const char* kind, const struct Order* order) {
  if (strcmp(kind, "slow") == 0) nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
  WEFT_TRACE(shop, sold, kind);
  return number % 10 == 0 ? -1 : order->tenant;
}

static void* handle_one(void* unused) {
  handle(1, "fast", &(struct Order){1});
  return unused;
}

int main(void) {
  setvbuf(stdout, NULL, _IONBF, 0);
  char kind[32];
  for (long count = 0; scanf("%31s %ld", kind, &count) == 2;) {
    for (long i = 0; i < count; ++i) {
      pthread_t thread;
      if (strcmp(kind, "threads") != 0) {
        handle(i, kind, &(struct Order){(int)(i % 2)});
      } else if (pthread_create(&thread, NULL, handle_one, NULL) == 0) {
        pthread_join(thread, NULL);
      }
    }
    int watched = 0;
    WEFT_TRACE(shop, asked, WEFT_FIELD(on, watched = 1));
    printf("%d\n", watched);
  }
  return 0;
}
