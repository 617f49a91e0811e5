// RUN: rm -rf %t.trace && weft-cc -O0 %s -o %t && tracectl record -o %t.trace -- %t
// RUN: tracectl tree %t.trace -x swapcontext | FileCheck %s
// CHECK:      main() = 0
// CHECK-NEXT: ├─ run(id=0)
// CHECK-NEXT: │  └─ fiber(id=0)  [suspended]
// CHECK-NEXT: │     ├─ step(n=0) = 0
// CHECK-NEXT: │     └─ yield(id=0)  [suspended]
// CHECK-NEXT: ├─ run(id=1)
// CHECK-NEXT: │  └─ fiber(id=1)  [suspended]
// CHECK:      ├─ run(id=0)
// CHECK-NEXT: │  └─ fiber(id=0)  [resumed]
// CHECK-NEXT: │     ├─ yield(id=0)  [resumed]
// CHECK-NEXT: │     └─ step(n=10) = 10

// Without the probe on the switch, the frames alone give the same shape.
// RUN: tracectl record -o %t.trace -x swapcontext -- %t
// RUN: tracectl tree %t.trace | FileCheck %s --check-prefix=BARE
// BARE:      main() = 0
// BARE-NEXT: ├─ run(id=0)
// BARE-NEXT: │  └─ fiber(id=0)  [left without returning]
// BARE:      ├─ run(id=0)
// BARE-NEXT: │  └─ fiber(id=0)  [resumed]
// BARE-NEXT: │     ├─ yield(id=0)  [resumed]
// BARE-NEXT: │     └─ step(n=10) = 10

#include <ucontext.h>

static ucontext_t scheduler;
static ucontext_t contexts[2];

int step(int n) { return n; }
void yield(int id) { swapcontext(&contexts[id], &scheduler); }
void run(int id) { swapcontext(&scheduler, &contexts[id]); }

void fiber(int id) {
  step(id);
  yield(id);
  step(id + 10);
}

int main(void) {
  static char stacks[2][32768];
  for (int id = 0; id < 2; ++id) {
    getcontext(&contexts[id]);
    contexts[id].uc_stack = (stack_t){.ss_sp = stacks[id], .ss_size = sizeof stacks[id]};
    contexts[id].uc_link = &scheduler;
    makecontext(&contexts[id], (void (*)(void))fiber, 1, id);
  }
  for (int turn = 0; turn < 4; ++turn) run(turn % 2);
  return 0;
}
