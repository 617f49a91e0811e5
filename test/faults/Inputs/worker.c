/* worker LEDGER MODE COUNT [ARGUMENT]: a writer that is meant to finish, and to print "unharmed".
 *
 *   steady PAUSE_US          writer 0 emits until the input ends
 *   burst EVENTS             writer 0 emits, and so does a child
 *   threads COUNT            each emits 100 events, all alive at once
 *   processes COUNT          each emits 10 and exits; every other one is a new program
 *   libraries COUNT PATH     loads, uses and unloads a library, while another thread emits
 *   signals COUNT            handlers emit, and interrupt each other
 *   cpus COUNT               two threads emit while a third changes their CPU sets */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "open_ledger.h"

static struct Ledger* ledger;
static pthread_barrier_t barrier;
static atomic_int is_over;
static atomic_int has_errno_changed;

static void require(int condition, const char* what) {
  if (condition) return;
  printf("harmed: %s\n", what);
  exit(1);
}

static void emit_some(unsigned writer, long count) {
  for (long i = 0; i < count; ++i) {
    errno = EDOM;
    emit(ledger, writer);
    if (errno != EDOM) has_errno_changed = 1;
  }
}

static void reap(void) {
  int status = 0;
  require(wait(&status) > 0 && status == 0, "a child");
}

static void run_steady(long pause_us) {
  struct pollfd input = {.fd = 0, .events = POLLIN};
  const struct timespec pause = {.tv_nsec = pause_us * 1000};
  do {
    emit_some(0, 16);
  } while (ppoll(&input, 1, &pause, NULL) == 0);
  emit_some(0, 1000);
}

static void run_burst(long count) {
  emit_some(0, count);
  if (fork() == 0) {
    emit_some(1, count);
    exit(has_errno_changed);
  }
  reap();
  emit_some(0, count);
}

static void* emit_together(void* writer) {
  emit_some((uintptr_t)writer, 50);
  pthread_barrier_wait(&barrier);
  emit_some((uintptr_t)writer, 50);
  return NULL;
}

static void run_threads(long count) {
  static pthread_t threads[kWriters];
  pthread_barrier_init(&barrier, NULL, count);
  for (long i = 0; i < count; ++i)
    require(pthread_create(&threads[i], NULL, emit_together, (void*)(i + 1)) == 0, "a thread");
  for (long i = 0; i < count; ++i) pthread_join(threads[i], NULL);
}

static void run_processes(long count, char** argv) {
  for (long i = 1; i <= count; ++i) {
    char writer[24];
    snprintf(writer, sizeof writer, "%ld", i);
    if (fork() == 0) {
      if (i % 2 == 0) execl(argv[0], argv[0], argv[1], "child", writer, NULL);
      emit_some(i, 10);
      _exit(has_errno_changed);
    }
    if (i > 4) reap();
  }
  for (long i = 0; i < 4 && i < count; ++i) reap();
}

static void* emit_until_over(void* writer) {
  while (!is_over) {
    emit_some((uintptr_t)writer, 50);
    usleep(100);
  }
  return NULL;
}

static void run_libraries(long count, const char* path) {
  pthread_t other;
  pthread_create(&other, NULL, emit_until_over, (void*)2);
  for (long i = 0; i < count; ++i) {
    void* library = dlopen(path, RTLD_NOW);
    require(library != NULL, "dlopen");
    void (*emit_there)(struct Ledger*, unsigned) = dlsym(library, "emit");
    for (int j = 0; j < 10; ++j) emit_there(ledger, 1);
    dlclose(library);
  }
  is_over = 1;
  pthread_join(other, NULL);
}

static void on_signal(int number) { emit(ledger, 2 + number - SIGRTMIN); }

static void run_signals(long count) {
  timer_t timers[3];
  for (int i = 0; i < 3; ++i) {
    sigaction(SIGRTMIN + i, &(struct sigaction){.sa_handler = on_signal}, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN + i};
    timer_create(CLOCK_MONOTONIC, &event, &timers[i]);
    const struct timespec period = {.tv_nsec = 50000 + 7000 * i};
    timer_settime(timers[i], 0, &(struct itimerspec){period, period}, NULL);
  }
  while (ledger->finished[2] < count) {
    emit_some(1, 3);
    for (volatile int i = 0; i < 1000; ++i) {
    }
  }
  for (int i = 0; i < 3; ++i) timer_delete(timers[i]);
}

static void run_cpus(long count) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  pthread_t threads[2];
  for (long i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, emit_until_over, (void*)(i + 1));
  for (long i = 0; i < count; ++i) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed) && random() % 2 == 0) CPU_SET(cpu, &set);
    }
    pthread_setaffinity_np(i % 3 == 2 ? pthread_self() : threads[i % 3], sizeof set, &set);
    emit_some(3, 20);
    usleep(20);
  }
  is_over = 1;
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
}

int main(int argc, char** argv) {
  ledger = open_ledger(argv[1]);
  const char* mode = argv[2];
  const long count = atol(argv[3]);
  if (strcmp(mode, "child") == 0) {
    emit_some(count, 10);
    return has_errno_changed;
  }
  if (strcmp(mode, "steady") == 0) run_steady(count);
  if (strcmp(mode, "burst") == 0) run_burst(count);
  if (strcmp(mode, "threads") == 0) run_threads(count);
  if (strcmp(mode, "processes") == 0) run_processes(count, argv);
  if (strcmp(mode, "libraries") == 0) run_libraries(count, argv[4]);
  if (strcmp(mode, "signals") == 0) run_signals(count);
  if (strcmp(mode, "cpus") == 0) run_cpus(count);
  require(!has_errno_changed, "errno");
  puts("unharmed");
  return 0;
}
