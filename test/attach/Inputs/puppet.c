// Does what each line of its input says, and answers with one line. It knows nothing of Weft.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long total;
static volatile sig_atomic_t signals;

__attribute__((noinline)) long tick(long n, const char* who) {
  total += n + who[0];
  return 2 * n;
}

__attribute__((constructor)) static void start(void) {
  if (getenv("PUPPET_EARLY") != NULL) tick(-1, "constructor");
}

static void* ticks(void* count) {
  pthread_setname_np(pthread_self(), "worker");
  for (long i = 0; i < (long)count; ++i) total += tick(i, "thread");
  return NULL;
}

static void* replace(void* path) {
  execl(path, path, NULL);
  abort();
}

static void on_signal(int number) { signals += number; }

int main(void) {
  signal(SIGUSR1, on_signal);
  // Unbuffered, so that what follows an exec is left for the new program.
  setvbuf(stdin, NULL, _IONBF, 0);
  for (char line[512], word[32], text[480]; fgets(line, sizeof line, stdin) != NULL;) {
    text[0] = 0;
    sscanf(line, "%31s %479s", word, text);
    const long number = atol(text);
    long answer = getpid();
    pthread_t threads[3];
    if (!strcmp(word, "tick")) {
      for (long i = 0; i < number; ++i) total += tick(i, "main");
    } else if (!strcmp(word, "threads")) {
      for (int i = 0; i < 3; ++i) pthread_create(&threads[i], NULL, ticks, (void*)number);
      for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);
    } else if (!strcmp(word, "fork")) {
      answer = fork();
      if (answer == 0) _exit((int)tick(number, "child"));
      waitpid((pid_t)answer, NULL, 0);
    } else if (!strcmp(word, "vfork")) {
      if ((answer = vfork()) == 0) _exit((int)tick(number, "child"));  // NOLINT
      waitpid((pid_t)answer, NULL, 0);
    } else if (!strcmp(word, "exec")) {
      replace(text);
    } else if (!strcmp(word, "thread-exec")) {
      pthread_create(&threads[0], NULL, replace, text);
      pthread_join(threads[0], NULL);
    } else if (!strcmp(word, "load")) {
      answer = ((long (*)(long))dlsym(dlopen(text, RTLD_NOW), "plugin_work"))(7);
    } else if (!strcmp(word, "block")) {
      sigset_t all;
      sigfillset(&all);
      sigprocmask(SIG_BLOCK, &all, NULL);
    } else if (!strcmp(word, "signal")) {
      raise(SIGUSR1);
      answer = signals;
    } else if (!strcmp(word, "access")) {
      answer = syscall(SYS_faccessat, -100, text, 4);
    } else if (!strcmp(word, "exit")) {
      return (int)number;
    }
    printf("%ld\n", answer);
    fflush(stdout);
  }
  return 0;
}
