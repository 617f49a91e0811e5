/* emitter THREADS COUNT [PAUSE_US]: each thread emits load:event, numbered from 0. With a COUNT of
 * 0 they go on until the input ends. Prints how many there were in all. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft/trace.h>

static long count;
static int pause_us;
static atomic_int is_over;
static atomic_long total;

__attribute__((constructor)) static void start(void) { WEFT_TRACE(life, born); }

static void* emit(void* unused) {
  long n = 0;
  for (; count != 0 ? n < count : !is_over; ++n) {
    WEFT_TRACE(load, event, n);
    if (pause_us != 0 && n % 16 == 0) usleep(pause_us);
  }
  total += n;
  return unused;
}

int main(int argc, char** argv) {
  pthread_t threads[64];
  const int thread_count = atoi(argv[1]);
  count = atol(argv[2]);
  pause_us = argc > 3 ? atoi(argv[3]) : 0;
  for (int i = 0; i < thread_count; ++i) pthread_create(&threads[i], NULL, emit, NULL);
  while (count == 0 && getchar() != EOF) {
  }
  is_over = 1;
  for (int i = 0; i < thread_count; ++i) pthread_join(threads[i], NULL);
  printf("%ld\n", (long)total);
  return 0;
}
