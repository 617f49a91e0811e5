// RUN: rm -rf %t.trace && weft-cc -O0 -pthread -fplugin-arg-weft-calls=none %s -o %t
// RUN: tracectl record -o %t.trace -- %t && tracectl tree %t.trace | FileCheck %s
// CHECK:      s  main() = 0
// CHECK-NEXT: ≥{{.*}}s  ├─ outer(n=0)  [left without returning]
// CHECK-NEXT:           │  └─ inner(n=0)  [left without returning]
// CHECK-NEXT: ≥{{.*}}s  ├─ outer(n=1)  [left without returning]
// CHECK-NEXT:           │  └─ inner(n=1)  [left without returning]
// CHECK-NEXT:        s  └─ after() = 5
// CHECK:      ≥{{.*}}s  worker(unused=0x0)  [unfinished]
// CHECK-NEXT:           └─ quit()  [unfinished]

#include <pthread.h>
#include <setjmp.h>

static jmp_buf back;

void inner(int n) { longjmp(back, n + 1); }
void outer(int n) { inner(n); }
int after(void) { return 5; }
void quit(void) { pthread_exit(0); }

void* worker(void* unused) {
  quit();
  return unused;
}

int main(void) {
  for (volatile int n = 0; n < 2; ++n) {
    if (setjmp(back) == 0) outer(n);
  }
  after();
  pthread_t thread;
  pthread_create(&thread, 0, worker, 0);
  return pthread_join(thread, 0);
}
