// With more threads than cores, migration and a storm of signals, each event is read or counted
// as lost, and each thread's are in order.
// RUN: weft-cc -O2 -pthread %s -o %t
// RUN: %python %S/Inputs/storm.py %t

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/trace.h>

enum { kThreads = 24, kEvents = 4000 };

static atomic_long signals;
static atomic_int finished;
static pthread_barrier_t end;
static cpu_set_t allowed;

// One of each kind of path through the runtime.
WEFT_FUNCTION static void step(long n, long check, const char* text) {}
WEFT_FUNCTION static void plain(long n, long check) {}

static void on_signal(int number) {
  const long n = atomic_fetch_add(&signals, 1);
  WEFT_TRACE(storm, signal, n, WEFT_FIELD(check, ~n));
}

static void migrate(unsigned* seed) {
  cpu_set_t one;
  CPU_ZERO(&one);
  int cpu = rand_r(seed) % CPU_SETSIZE;
  while (!CPU_ISSET(cpu, &allowed)) cpu = rand_r(seed) % CPU_SETSIZE;
  CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
}

static void* work(void* argument) {
  unsigned seed = (unsigned)(long)argument;
  char text[32];
  for (long n = 0; n < kEvents; ++n) {
    snprintf(text, sizeof text, "%.*s%ld", (int)(n % 19), "-------------------", n);
    if (n % 3 == 0) plain(n, ~n);
    if (n % 3 == 1) step(n, ~n, text);
    if (n % 3 == 2) WEFT_TRACE(storm, written, n, WEFT_FIELD(check, ~n), text);
    if (n % 200 == 0) migrate(&seed);
  }
  atomic_fetch_add(&finished, 1);
  pthread_barrier_wait(&end);
  return NULL;
}

int main(void) {
  sched_getaffinity(0, sizeof allowed, &allowed);
  pthread_barrier_init(&end, NULL, kThreads + 1);
  signal(SIGUSR1, on_signal);
  pthread_t threads[kThreads];
  for (long i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, work, (void*)i);
  for (int i = 0; finished < kThreads && signals < 20000; ++i)
    pthread_kill(threads[i % kThreads], SIGUSR1);
  pthread_barrier_wait(&end);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  printf("%ld\n", (long)kThreads * kEvents + signals);
  return 0;
}
