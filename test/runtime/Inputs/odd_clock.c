/* odd_clock HABIT: emits ten events by a clock of its own making. It hides the vDSO from the
 * runtime, and answers the system call itself. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <weft/trace.h>

WEFT_NO_TRACE unsigned long getauxval(unsigned long type) {
  unsigned long (*real)(unsigned long) = dlsym(RTLD_NEXT, "getauxval");
  return type == AT_SYSINFO_EHDR ? 0 : real(type);
}

static int64_t shift;
static int interrupts;

static void tell_time(int number, siginfo_t* info, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  struct timespec* time = (struct timespec*)registers[REG_RSI];
  clock_gettime(CLOCK_MONOTONIC, time); /* libc still has the vDSO. */
  const uint64_t nanos = time->tv_sec * 1000000000ULL + time->tv_nsec + shift;
  *time = (struct timespec){nanos / 1000000000, nanos % 1000000000};
  registers[REG_RAX] = 0;
  /* A later event gets into the ring between this one's reading of the clock and its write. */
  if (interrupts == 0) return;
  --interrupts;
  WEFT_TRACE(test, interruption);
}

int main(int argc, char** argv) {
  sigaction(SIGSYS,
            &(struct sigaction){.sa_sigaction = tell_time, .sa_flags = SA_SIGINFO | SA_NODEFER},
            NULL);
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  int (*unseen)(int, ...) = dlsym(RTLD_DEFAULT, "prctl");
  if (argc != 2 || unseen(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      unseen(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) != 0) {
    return 2;
  }
  nanosleep(&(struct timespec){.tv_nsec = 300000000}, NULL); /* So that there is a past. */
  for (int n = 0; n < 10; ++n) {
    shift = 0;
    if (n == 5 && strcmp(argv[1], "back") == 0) shift = -250000000;
    if (n == 5 && strcmp(argv[1], "ahead") == 0) shift = 86400000000000;
    if (n == 5 && strcmp(argv[1], "end") == 0) shift = INT64_MIN / 2;
    if (n == 5 && strcmp(argv[1], "interrupted") == 0) interrupts = 1;
    WEFT_TRACE(test, step, n);
  }
  return 0;
}
