/* events KIND COUNT [1|2]: prints the nanoseconds that one event takes, under Weft or under
 * LTTng-UST. So many threads each get a CPU, and the slower one's figure is printed. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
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

struct Writer {
  pthread_t thread;
  int cpu;
  const char* kind;
  long count;
  double nanoseconds;
};

static pthread_barrier_t all_ready;

static void* measure(void* argument) {
  struct Writer* writer = argument;
  if (writer->cpu >= 0) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(writer->cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) abort();
  }
  char* text = strdup("0123456789abcdef0123456789abcdef");
  repeat(writer->kind, writer->count / 10, text); /* Touches the rings. */
  pthread_barrier_wait(&all_ready);
  const double start = now();
  repeat(writer->kind, writer->count, text);
  writer->nanoseconds = (now() - start) / (double)writer->count;
  free(text);
  return NULL;
}

int main(int argc, char** argv) {
  if (argc < 3) return 0;
  const int threads = argc > 3 && argv[3][0] == '2' ? 2 : 1;
  struct Writer first = {.cpu = argc > 3 ? 0 : -1, .kind = argv[1]};
  first.count = strtol(argv[2], NULL, 10);
  struct Writer second = first;
  second.cpu = 1;
  pthread_barrier_init(&all_ready, NULL, threads);
  if (threads == 2) pthread_create(&second.thread, NULL, measure, &second);
  measure(&first);
  if (threads == 2) pthread_join(second.thread, NULL);
  printf("%f\n", first.nanoseconds > second.nanoseconds ? first.nanoseconds : second.nanoseconds);
  return 0;
}
