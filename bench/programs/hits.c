// Calls a function with two arguments, and prints the nanoseconds of CPU time that each took.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

volatile long total;

__attribute__((noinline)) void consume(int number, long amount, long last) {
  total = number + amount + last;
}

// This starts with an instruction that the kernel must single-step, and goes on with one that it
// emulates.
__attribute__((noinline)) void hit(int number, long amount) { consume(number, amount, total); }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char** argv) {
  const int count = argc > 1 ? atoi(argv[1]) : 1;
  const double start = now();
  for (int i = 0; i < count; ++i) hit(i, total);
  printf("%.1f\n", (now() - start) / count);
  return 0;
}
