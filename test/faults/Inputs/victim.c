/* victim LEDGER WRITER MODE ARGUMENT...: a writer that is killed or stopped in the act.
 *
 *   timer SIGNAL NANOS                   by a timer
 *   trap SIGNAL LIBRARY OFFSET EVENTS    at an instruction of the tracer's, after some events
 *   survey LIBRARY EVENTS                prints which of the offsets on its input the events reach
 *   scribble SEED                        by its own hand: it overwrites the tracer's shared memory
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "open_ledger.h"

/* One byte that x86-64 refuses. Unlike int3, it names its own address even in a restartable
 * sequence. */
enum { kTrap = 0x06, kMaxCode = 1 << 20, kMaxEvents = 30000 };

static struct Ledger* ledger;
static unsigned writer;
static unsigned char* code;
static unsigned char saved[kMaxCode];
static char reached[kMaxCode];
static int fatal_signal;

static void emit_some(long count) {
  for (long i = 0; i < count; ++i) emit(ledger, writer);
}

static void find_code(const char* library) {
  code = *(unsigned char**)dlopen(library, RTLD_NOW | RTLD_NOLOAD); /* A link_map's l_addr. */
}

static void plant(long offset) {
  mprotect(code + (offset & -4096), 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
  saved[offset] = code[offset];
  code[offset] = kTrap;
}

static void on_trap(int number, siginfo_t* info, void* context) {
  if (fatal_signal != 0) raise(fatal_signal);
  const long offset = (unsigned char*)info->si_addr - code;
  code[offset] = saved[offset];
  reached[offset] = 1;
}

static void run_timer(long nanos) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = fatal_signal};
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  emit_some(3);
  timer_settime(timer, 0, &(struct itimerspec){.it_value = {.tv_nsec = nanos}}, NULL);
  emit_some(kMaxEvents);
  pause();
}

static void run_survey(long events) {
  emit_some(3);
  for (long offset; scanf("%ld", &offset) == 1;) plant(offset);
  emit_some(events);
  for (long offset = 0; offset < kMaxCode; ++offset) {
    if (reached[offset]) printf("%ld\n", offset);
  }
  fflush(stdout);
  _exit(0);
}

/* Much of the damage goes to the start of a mapping, where the headers are. */
static void run_scribble(unsigned seed) {
  srandom(seed);
  emit_some(1000);
  struct {
    unsigned long begin, end;
  } ranges[64];
  int count = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  for (char line[512]; count < 64 && fgets(line, sizeof line, maps) != NULL;) {
    if (strstr(line, " rw-s ") == NULL || strstr(line, "ledger") != NULL) continue;
    count += sscanf(line, "%lx-%lx", &ranges[count].begin, &ranges[count].end) == 2;
  }
  if (count == 0) exit(2);
  alarm(5);
  for (int round = 0; round < 20; ++round) {
    for (int i = random() % 50; i >= 0; --i) {
      const int which = random() % count;
      const unsigned long size = ranges[which].end - ranges[which].begin;
      const unsigned long place = random() % (64UL << random() % 16) % size;
      const int values[] = {0, 0xff, (int)random()};
      const unsigned long length = 1 + random() % 8;
      memset((char*)ranges[which].begin + place, values[random() % 3],
             length < size - place ? length : size - place);
    }
    usleep(1000);
    emit_some(100);
  }
}

int main(int argc, char** argv) {
  ledger = open_ledger(argv[1]);
  writer = atoi(argv[2]);
  sigaction(SIGILL, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
  if (strcmp(argv[3], "timer") == 0) {
    fatal_signal = atoi(argv[4]);
    run_timer(atol(argv[5]));
  } else if (strcmp(argv[3], "trap") == 0) {
    fatal_signal = atoi(argv[4]);
    find_code(argv[5]);
    emit_some(atol(argv[7]));
    plant(atol(argv[6]));
    emit_some(kMaxEvents);
    _exit(0);
  } else if (strcmp(argv[3], "survey") == 0) {
    find_code(argv[4]);
    run_survey(atol(argv[5]));
  } else {
    run_scribble(atoi(argv[4]));
  }
  return 0;
}
