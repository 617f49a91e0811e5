/* odd_host HABIT: does something unusual that a tracer could get in the way of, then ends with 0.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <weft/trace.h>

WEFT_FUNCTION static void work(const char* text, long n) {}
WEFT_FUNCTION static void after(void) {}

static volatile sig_atomic_t alarms;
static volatile sig_atomic_t is_child;
static sigjmp_buf way_out;

static void on_alarm(void (*handler)(int)) {
  const struct sigaction action = {.sa_handler = handler};
  const struct itimerval soon = {.it_value = {0, 100}};
  sigaction(SIGALRM, &action, NULL);
  setitimer(ITIMER_REAL, &soon, NULL);
}

static void in_thread(void* (*function)(void*), const pthread_attr_t* attributes, void* argument) {
  pthread_t thread;
  pthread_create(&thread, attributes, function, argument);
  pthread_join(thread, NULL);
}

static void install_filter(void) {
  struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const struct sock_fprog filter = {1, &allow};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) abort();
}

static void fork_from_handler(int number) {
  const pid_t child = alarms % 2 == 0 ? fork() : _Fork();
  int status = 0;
  is_child = child == 0;
  if (is_child) return;
  if (waitpid(child, &status, 0) != child || status != 0) abort();
  if (++alarms < 100) on_alarm(fork_from_handler);
}

static void jump_from_handler(int number) {
  ++alarms;
  siglongjmp(way_out, 1);
}

static char* block;

static void read_from_hole(void) {
  const char local[] = "on the fiber";
  work(local, 0);
  munmap(block + (256 << 10), 4096);
  work(block + (256 << 10), 1);
}

static void toggle_access(int number) {
  mprotect(block, 4096, ++alarms % 2 == 0 ? PROT_READ : PROT_NONE);
  if (alarms < 2000) on_alarm(toggle_access);
}

static void* run_fiber(void* unused) {
  ucontext_t thread;
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = block, .ss_size = 128 << 10};
  fiber.uc_link = &thread;
  makecontext(&fiber, read_from_hole, 0);
  swapcontext(&thread, &fiber);
  return NULL;
}

static void* only_after(void* unused) {
  after();
  return NULL;
}

static void* outlive_main(void* first_thread) {
  pthread_join((pthread_t)first_thread, NULL);
  ((long (*)(long))dlsym(dlopen("./library.so", RTLD_NOW), "work"))(0);
  exit(0);
}

int main(int argc, char** argv) {
  const char* habit = argv[argc - 1];
  if (strcmp(habit, "fork-in-handler") == 0) {
    on_alarm(fork_from_handler);
    long n = 0;
    while (alarms < 100 && !is_child) work("text", n++);
    if (is_child) _exit(0);
    printf("%d %ld\n", getpid(), n);
  } else if (strcmp(habit, "jump-from-handler") == 0) {
    sigsetjmp(way_out, 1);
    if (alarms < 100) on_alarm(jump_from_handler);
    while (alarms < 100) work("text", 0);
    work("text", 0);
    after();
  } else if (strcmp(habit, "adjoining-stacks") == 0) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    block = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_setstack(&attributes, block + (512 << 10), 512 << 10);
    in_thread(run_fiber, &attributes, NULL);
  } else if (strcmp(habit, "heap-comes-and-goes") == 0) {
    block = memcpy(aligned_alloc(4096, 4096), "here", 5);
    on_alarm(toggle_access);
    while (alarms < 2000) work(block, 0);
  } else if (strcmp(habit, "no-counter") == 0) {
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    in_thread(only_after, NULL, NULL);
  } else if (strcmp(habit, "test-for-seccomp") == 0) {
    syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL);
    if (fork() == 0) after();
  } else if (strcmp(habit, "sandboxed-daemon") == 0) {
    install_filter();
    const pid_t parent = getpid();
    if (fork() != 0) _exit(0);
    while (kill(parent, 0) == 0) sched_yield();
    after();
  } else if (strcmp(habit, "sandbox-then-limit") == 0) {
    install_filter();
    setrlimit(RLIMIT_AS, &(struct rlimit){32 << 20, 32 << 20});
    return mmap(NULL, 16 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
  } else if (strcmp(habit, "fork-under-data-limit") == 0) {
    int status = 0;
    after();
    setrlimit(RLIMIT_DATA, &(struct rlimit){32 << 20, 32 << 20});
    if (fork() == 0) _exit(sbrk(16 << 20) == (void*)-1);
    return wait(&status) < 0 || status != 0;
  } else if (strcmp(habit, "signal-own-group") == 0) {
    signal(SIGTERM, SIG_IGN);
    kill(0, SIGTERM);
    signal(SIGTERM, SIG_DFL);
    if (fork() == 0) _exit(0); /* The recorder has seen the signal by the time it lets this run. */
    wait(NULL);
    after();
  } else if (strcmp(habit, "main-thread-exits") == 0) {
    pthread_t thread;
    pthread_create(&thread, NULL, outlive_main, (void*)pthread_self());
    pthread_exit(NULL);
  }
  return 0;
}
