/* Waves of threads, in two processes, under signals whose handlers sometimes jump out of the probe
 * that they interrupt. Each process prints how many events it began, and how many it finished. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/trace.h>

enum { kWaves = 5, kThreads = 6, kEvents = 200 };

static atomic_long begun, finished, signals;
static _Thread_local sigjmp_buf* volatile escape;
static int jumps;

WEFT_FUNCTION static void step(int tid, long n, long check, const char* text) {}

static void on_signal(int number) {
  const long n = atomic_fetch_add(&signals, 1);
  ++begun;
  WEFT_TRACE(storm, signal, WEFT_FIELD(tid, gettid()), n, WEFT_FIELD(check, ~n));
  ++finished;
  if (escape != NULL) siglongjmp(*escape, 1);
}

static void* work(void* alarm) {
  const int tid = gettid();
  pthread_sigmask(SIG_UNBLOCK, alarm, NULL);
  sigjmp_buf here;
  for (volatile long n = 0; n < kEvents; ++n) {
    char text[32];
    snprintf(text, sizeof text, "%.*s%ld", (int)(n % 19), "-------------------", n);
    ++begun;
    if (!jumps || sigsetjmp(here, 1) == 0) {
      escape = jumps ? &here : NULL;
      if (n % 2 == 0) step(tid, n, ~n, text);
      if (n % 2 == 1) WEFT_TRACE(storm, written, tid, n, WEFT_FIELD(check, ~n));
      ++finished;
    }
    escape = NULL;
  }
  pthread_sigmask(SIG_BLOCK, alarm, NULL);
  return NULL;
}

int main(int argc, char** argv) {
  jumps = argc > 1;
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  pthread_sigmask(SIG_BLOCK, &alarm, NULL);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
  on_signal(0);
  if (fork() == 0) begun = finished = 0;
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
  for (int wave = 0; wave < kWaves; ++wave) {
    pthread_t threads[kThreads];
    for (int i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, work, &alarm);
    for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  }
  wait(NULL);
  printf("%ld %ld\n", (long)begun, (long)finished);
  return 0;
}
