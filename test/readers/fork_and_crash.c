// RUN: rm -rf %t.trace && weft-cc -O0 -fplugin-arg-weft-calls=none %s -o %t
// RUN: ulimit -c 0 && not tracectl record -o %t.trace -- %t
// RUN: tracectl tree %t.trace | FileCheck %s
// CHECK:      main()  [unfinished]
// CHECK-NEXT: ├─ spawn() =
// CHECK-NEXT: ├─ step(n=0) = 0
// CHECK:      ├─ step(n=7) = 7
// CHECK-NEXT: ├─ step ×{{[0-9]+}} more
// CHECK:      └─ crash(at=0x0)  [unfinished]
// CHECK-NEXT: was killed by SIGSEGV
// CHECK:      ? ?  spawn(…) = 0  [its entry is not in the trace]
// CHECK-NEXT: step(n=-1) = -1

// RUN: tracectl tree --tail 2 %t.trace | FileCheck %s --check-prefix=TAIL
// TAIL:      main()  [unfinished]
// TAIL-NEXT: ├─ step(n=998) = 998
// TAIL-NEXT: ├─ step(n=999) = 999
// TAIL-NEXT: └─ crash(at=0x0)  [unfinished]
// RUN: tracectl tree --tail %t.trace | grep -c 'step(n=9' | FileCheck %s --check-prefix=DEFAULT
// DEFAULT: 30

#include <sys/wait.h>
#include <unistd.h>

int step(int n) { return n; }
int spawn(void) { return fork(); }
void crash(volatile int* at) { *at = 1; }

int main(void) {
  if (spawn() == 0) return step(-1);
  wait(0);
  for (int n = 0; n < 1000; ++n) step(n);
  crash(0);
}
