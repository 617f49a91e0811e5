// Each way of making a process, from a threaded program. A daemon's data file, which takes the
// runtime's descriptor number, stays as it wrote it.
// RUN: weft-cc -O2 -pthread %s -o %t
// RUN: %if !aarch64 %{ %t %t.data | cat && grep -x mine %t.data %}
// RUN: %python %S/Inputs/forks.py %t

#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/trace.h>

static atomic_int done;

WEFT_FUNCTION static void mark(const char* who, long pid) {}
WEFT_FUNCTION static void spin(long n) {}

static void* keep_busy(void* count) {
  for (; !done; usleep(20)) spin((*(long*)count)++);
  return NULL;
}

static void await(long child) {
  int status = -1;
  if (waitpid((pid_t)child, &status, __WALL) != child || status != 0) abort();
}

static int leave(void* who) {
  mark(who, getpid());
  _exit(0);
}

static void in_child(long child, const char* who) {
  if (child == 0) leave((void*)who);
  await(child);
}

static void become_daemon(const char* path) {
  if (fork() != 0) _exit(0);
  setsid();
  close_range(3, ~0U, 0);
  const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  for (int fd = file + 1; fd < 1010; ++fd) dup2(file, fd);
  mark("daemon", getpid());
  in_child(fork(), "daemon's child");
  const int wrote = write(1000, "mine\n", 5) == 5;
  _exit(!wrote);
}

static void fork_in_handler(int number) { in_child(fork(), "handler's child"); }

int main(int argc, char** argv) {
  if (strcmp(argv[1], "spawned") == 0) leave("spawned");
  long spins = 0;
  pthread_t thread;
  pthread_create(&thread, NULL, keep_busy, &spins);
  mark("parent", getpid());

  in_child(fork(), "fork");
  in_child(_Fork(), "_Fork");
  in_child(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0), "raw clone");
  signal(SIGUSR1, fork_in_handler);
  raise(SIGUSR1);
  pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions): it is what is tested.
  if (child == 0) leave("vfork");
  await(child);
  static _Alignas(16) char stack[65536];
  await(clone(leave, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, "clone as vfork"));
  char* words[] = {argv[0], "spawned", NULL};
  posix_spawn(&child, argv[0], NULL, NULL, words, environ);
  await(child);

  child = fork();
  if (child == 0) become_daemon(argv[1]);
  await(child);

  done = 1;
  pthread_join(thread, NULL);
  printf("%ld\n", spins);
  fflush(stdout);
  mark("parent", getpid());
  return execv(argv[0], words);
}
