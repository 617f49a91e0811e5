/* events KIND COUNT: prints the nanoseconds that one event takes, under Weft or under LTTng-UST. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_provider.h"
#define EVENT(name, ...) lttng_ust_tracepoint(bench, name, __VA_ARGS__)
#else
#include <weft/trace.h>
#define EVENT(name, ...) WEFT_TRACE(bench, name, __VA_ARGS__)
#endif

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

__attribute__((noinline)) void step(int small, long large) {
  __asm__ volatile("" : : "r"(small), "r"(large));
}

__attribute__((noinline)) static void repeat(const char* kind, long count, const char* text) {
  if (strcmp(kind, "clock") == 0) {
    for (long i = 0; i < count; ++i) __asm__ volatile("" : : "r"(__builtin_ia32_rdtsc()));
  } else if (strcmp(kind, "function") == 0) {
    for (long i = 0; i < count; ++i) step((int)i, count);
  } else if (strcmp(kind, "numbers") == 0) {
    for (long i = 0; i < count; ++i) EVENT(numbers, (int)i, count);
  } else if (strcmp(kind, "text") == 0) {
    for (long i = 0; i < count; ++i) EVENT(text, text);
  } else {
    for (long i = 0; i < count; ++i) EVENT(unused, (int)i, count);
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 0;
  const long count = strtol(argv[2], NULL, 10);
  char* text = strdup("0123456789abcdef0123456789abcdef");
  repeat(argv[1], count / 10, text); /* Touches the rings. */
  const double start = now();
  repeat(argv[1], count, text);
  printf("%f\n", (now() - start) / (double)count);
  free(text);
  return 0;
}
