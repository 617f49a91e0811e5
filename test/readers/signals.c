// A handler nests under the call that it interrupts, on any stack.
// RUN: rm -rf %t.trace && weft-cc -O0 %s -o %t && tracectl record -o %t.trace -- %t
// RUN: tracectl tree %t.trace -x 'call:*' | FileCheck %s
// CHECK:      main() = 0
// CHECK-NEXT: ├─ interrupted(n=1) = 1
// CHECK-NEXT: │  └─ handler(number=10)
// CHECK-NEXT: ├─ interrupted(n=2) = 2
// CHECK-NEXT: │  └─ handler(number=10)
// CHECK-NEXT: └─ interrupted(n=3) = 3
// CHECK-NEXT:    └─ handler(number=10)

#include <signal.h>

static volatile int last;

void handler(int number) { last = number; }

int interrupted(int n) {
  raise(SIGUSR1);
  return n;
}

int main(void) {
  static char far_stack[65536];
  char near_stack[32768];
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, 0);
  interrupted(1);
  sigaltstack(&(stack_t){.ss_sp = far_stack, .ss_size = sizeof far_stack}, 0);
  interrupted(2);
  sigaltstack(&(stack_t){.ss_sp = near_stack, .ss_size = sizeof near_stack}, 0);
  interrupted(3);
  return 0;
}
