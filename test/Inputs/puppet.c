/* Does as each line of its input says, and answers with a line. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/trace.h>

static long ticks;

WEFT_FUNCTION static void tick(long n) { (void)n; }
WEFT_FUNCTION static void greet(const char* name) { (void)name; }

/* An event's arguments are evaluated only while a recorder wants it. */
static int is_recorded(void) {
  int wanted = 0;
  WEFT_TRACE(puppet, asked, WEFT_FIELD(on, wanted = 1));
  return wanted;
}

/* Kills the process for any system call but those of its own loop. */
static long enter_sandbox(int visibly) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (visibly) return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
  int (*unseen)(int, ...) =
      (int (*)(int, ...))dlsym(RTLD_DEFAULT, "prctl"); /* As a library would. */
  return unseen(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

static long scribble(unsigned seed, int on_control_page) {
  FILE* maps = fopen("/proc/self/maps", "r");
  long count = 0;
  for (char line[512]; maps != NULL && fgets(line, sizeof line, maps) != NULL;) {
    char* rest = line;
    unsigned char* begin = (unsigned char*)strtoul(rest, &rest, 16);
    const size_t size = (unsigned char*)strtoul(rest + 1, &rest, 16) - begin;
    const int is_control = strtoul(rest + 6, NULL, 16) == 0;
    if (strstr(line, "memfd:weft") == NULL || size < 65536 || is_control != on_control_page)
      continue;
    for (int i = 0; i < 2000; ++i, ++count) {
      /* The headers are at the start, and the rings at the end. */
      const size_t place =
          (size_t)rand_r(&seed) % (i % 100 == 0 || is_control ? 2048 : 1 << 19) % size;
      begin[i % 100 == 0 || is_control ? place : size - 1 - place] = rand_r(&seed);
    }
  }
  if (maps != NULL) fclose(maps);
  return count;
}

static long load(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  if (library == NULL) return -1;
  const long result = ((long (*)(long))dlsym(library, "work"))(ticks);
  dlclose(library);
  return result;
}

static volatile sig_atomic_t signals;

static void on_signal(int number) { ++signals; }

/* Starts to count a signal, and returns how many have come. */
static long count_signals(int number) {
  signal(number, on_signal);
  return signals;
}

static long tick_in_child(long count) {
  const pid_t child = fork();
  if (child == 0) {
    while (count-- > 0) tick(ticks++);
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0 ? child : -1;
}

static long obey(const char* order, const char* argument, char* heap, char** argv) {
  long number = strtol(argument, NULL, 10);
  if (strcmp(order, "tick") == 0) {
    while (number-- > 0) tick(ticks++);
    return ticks;
  }
  if (strcmp(order, "greet") == 0) greet(memcpy(heap, argument, strlen(argument) + 1));
  if (strcmp(order, "recorded") == 0) return is_recorded();
  if (strcmp(order, "pid") == 0) return getpid();
  if (strcmp(order, "fork") == 0) return tick_in_child(number);
  if (strcmp(order, "load") == 0) return load(argument);
  if (strcmp(order, "close") == 0) return close_range(3, ~0U, 0);
  if (strcmp(order, "reopen") == 0) return weft_reopen();
  if (strcmp(order, "hide") == 0) return prctl(PR_SET_DUMPABLE, 0);
  if (strcmp(order, "sandbox") == 0) return enter_sandbox((int)number);
  if (strcmp(order, "scribble") == 0) return scribble(number, (int)(number % 2));
  if (strcmp(order, "raise") == 0) return raise((int)number);

  if (strcmp(order, "count") == 0) return count_signals((int)number);
  if (strcmp(order, "exec") == 0) return execv(argv[0], argv);
  if (strcmp(order, "exit") == 0) exit((int)number);
  return 0;
}

int main(int argc, char** argv) {
  (void)argc;
  static char input[4096];
  setvbuf(stdin, input, _IOLBF, sizeof input);
  setvbuf(stdout, NULL, _IONBF, 0);
  char* heap = malloc(sizeof input);
  for (char line[sizeof input]; fgets(line, sizeof line, stdin) != NULL;) {
    line[strcspn(line, "\n")] = '\0';
    char* argument = line + strcspn(line, " ");
    if (*argument != '\0') *argument++ = '\0';
    printf("%ld\n", obey(line, argument, heap, argv));
  }
  free(heap);
  return 0;
}
