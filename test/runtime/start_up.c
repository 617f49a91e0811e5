// Probes fire in the program's own allocator, before main and after it, in a thread's destructors,
// and in a signal handler that comes before anything else on its thread.
// RUN: weft-cc -O1 -fno-builtin -pthread %s -o %t
// RUN: %t
// RUN: rm -rf %t.trace && tracectl record -o %t.trace %t
// RUN: tracectl print %t.trace -x malloc -x calloc -x free -x 'call:*' | FileCheck %s
// RUN: tracectl print %t.trace -e calloc | FileCheck %s --check-prefix=ALLOCATOR
// RUN: %python -c "import recording; assert recording.Trace('%t.trace').lost == 0"

// CHECK:      app:early:entry
// CHECK-NEXT: app:early:return
// CHECK-NEXT: app:main:entry
// CHECK:      [[THREAD:[0-9]+/[0-9]+]] app:on_signal:entry number=10
// CHECK:      [[THREAD]] app:on_thread_exit:entry
// CHECK:      app:main:return retval=0
// CHECK-NEXT: app:on_exit_call:entry
// CHECK:      app:late:entry
// CHECK-NEXT: app:late:return
// ALLOCATOR:  app:calloc:entry count=

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <weft/trace.h>

static _Alignas(16) char arena[1 << 22];
static atomic_size_t used;
static pthread_key_t key;
static volatile int effects;

WEFT_FUNCTION void* malloc(size_t size) {
  return arena + atomic_fetch_add(&used, (size + 15) & ~15UL);
}
WEFT_FUNCTION void* calloc(size_t count, size_t size) { return malloc(count * size); }
WEFT_FUNCTION void free(void* pointer) {}

__attribute__((constructor(101))) static void early(void) { ++effects; }
__attribute__((destructor(101))) static void late(void) { ++effects; }
static void on_exit_call(void) { ++effects; }
static void on_thread_exit(void* value) { ++effects; }
static void on_signal(int number) { ++effects; }

WEFT_NO_TRACE static void* run(void* argument) {
  pthread_setspecific(key, &key);
  errno = 1234;
  raise(SIGUSR1);
  return errno == 1234 ? NULL : &key;
}

int main(void) {
  atexit(on_exit_call);
  signal(SIGUSR1, on_signal);
  pthread_key_create(&key, on_thread_exit);
  pthread_t thread;
  void* result = NULL;
  pthread_create(&thread, NULL, run, NULL);
  pthread_join(thread, &result);
  return result != NULL;
}
