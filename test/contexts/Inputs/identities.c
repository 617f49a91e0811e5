/* Changes who it is. After each change it emits an event, and prints what the kernel says. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <weft/trace.h>

static void report(const char* step) {
  WEFT_TRACE(test, step, step);
  char name[16];
  uid_t ids[6];
  prctl(PR_GET_NAME, name);
  getresuid(ids, ids + 1, ids + 2);
  getresgid(ids + 3, ids + 4, ids + 5);
  printf("{\"procname\":\"%s\",\"pthread_id\":%lu", name, pthread_self());
  const char* id_names[] = {"vuid", "veuid", "vsuid", "vgid", "vegid", "vsgid"};
  for (int i = 0; i < 6; ++i) printf(",\"%s\":%u", id_names[i], ids[i]);
  const char* spaces[] = {"cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts"};
  for (int i = 0; i < 8; ++i) {
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/thread-self/ns/%s", spaces[i]);
    if (stat(path, &status) == 0) {
      printf(",\"%s_ns\":%lu", spaces[i], (unsigned long)status.st_ino);
    } else {
      printf(",\"%s_ns\":null", spaces[i]);
    }
  }
  puts("}");
  fflush(stdout);
}

static void* work(void* unused) {
  report("new thread");
  pthread_setname_np(pthread_self(), "worker-1");
  report("named thread");
  return unused;
}

int main(void) {
  report("start");
  prctl(PR_SET_NAME, "fifteen letters and more");
  report("renamed");
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);

  /* As a library that was built without Weft would. This is noticed only with time. */
  ((int (*)(int, ...))dlsym(RTLD_DEFAULT, "prctl"))(PR_SET_NAME, "unseen");
  nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
  report("renamed unseen");

  if (fork() == 0) {
    report("child");
    if (unshare(geteuid() == 0 ? CLONE_NEWUTS | CLONE_NEWNET : CLONE_NEWUSER) == 0)
      report("unshared");
    if (setresgid(4, 5, 6) == 0) report("other group");
    if (setresuid(1, 2, 3) == 0) report("other user");
    _exit(0);
  }
  wait(NULL);
  return 0;
}
