/* The program that `tracectl stm selftest` traces. Build it with weft-cc -O2 -pthread.
 *
 *   check  makes events that prove themselves, and prints how many
 *   cost   prints the nanoseconds that an event with one 32-bit field takes
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <weft/trace.h>

enum { kThreads = 3, kEvents = 300, kCostEvents = 200000 };

static unsigned handled;

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* Index 0 is a signal handler's. */
static void emit(uint32_t index) {
  const uint32_t tid = (uint32_t)gettid();
  const uint64_t before = now();
  const uint32_t proof = (tid + index + (uint32_t)before) * 2654435761U;
  WEFT_TRACE(selftest, check, tid, index, proof, before);
}

static void on_alarm(int number) {
  (void)number;
  emit(0);
  __atomic_fetch_add(&handled, 1, __ATOMIC_RELAXED);
}

/* It moves from core to core, which on some chips changes its master. */
static void* work(void* unused) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (uint32_t index = 1, cpu = 0; index <= kEvents; ++index) {
    emit(index);
    if (index % 20 != 0) continue;
    do cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
    usleep(2000);
  }
  return unused;
}

static int check(void) {
  emit(0);
  const pid_t child = fork();
  if (child == 0) return work(NULL) != NULL;

  const struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};
  sigaction(SIGALRM, &action, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; ++i) {
    if (pthread_create(&threads[i], NULL, work, NULL) != 0) return 1;
  }
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  pthread_sigmask(SIG_BLOCK, &alarm, NULL);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  int status = 1;
  waitpid(child, &status, 0);
  printf("%u\n", 1 + (kThreads + 1) * kEvents + handled);
  return status != 0;
}

static int cost(void) {
  uint64_t least = UINT64_MAX;
  for (int round = 0; round < 5; ++round) {
    const uint64_t start = now();
    for (uint32_t i = 0; i < kCostEvents; ++i) WEFT_TRACE(selftest, cost, i);
    const uint64_t taken = now() - start;
    if (taken < least) least = taken;
  }
  printf("%f\n", (double)least / kCostEvents);
  return 0;
}

int main(int argc, char** argv) {
  return argc == 2 && strcmp(argv[1], "cost") == 0 ? cost() : check();
}
