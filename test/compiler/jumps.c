// longjmp, swapcontext and pthread_exit work as in a plain build, and invent no return.
// RUN: %cc -O0 %s -o %t && %capture -x pthread_join -- %t && %events | FileCheck %s
// RUN: %cc -O2 %s -o %t && %capture -x pthread_join -- %t && %events | FileCheck %s
// RUN: %t

#include <pthread.h>
#include <setjmp.h>
#include <ucontext.h>

#define KEEP __attribute__((noinline))

static jmp_buf target;
static ucontext_t home, away;
static char stack[1 << 16];
static volatile int steps;

KEEP void jump(int code) { longjmp(target, code); }
KEEP int land(int code) {
  if (setjmp(target) != 0) return code;
  jump(code);
  return 0;
}
// CHECK:      app:land:entry code=5
// CHECK-NEXT: app:jump:entry code=5
// CHECK-NEXT: app:land:return retval=5

KEEP void fiber(void) {
  swapcontext(&away, &home);
  ++steps;
}
// CHECK-NEXT: call:swapcontext:entry
// CHECK-NEXT: app:fiber:entry
// CHECK-NEXT: call:swapcontext:entry
// CHECK-NEXT: call:swapcontext:return retval=0
// CHECK-NEXT: call:swapcontext:entry
// CHECK-NEXT: call:swapcontext:return retval=0
// CHECK-NEXT: app:fiber:return
// CHECK-NEXT: call:swapcontext:return retval=0

KEEP void* leave(void* result) { pthread_exit(result); }
// CHECK-NEXT: app:leave:entry
// CHECK-NEXT: app:main:return retval=0

int main(void) {
  if (land(5) != 5) return 1;
  getcontext(&away);
  away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  away.uc_link = &home;
  makecontext(&away, fiber, 0);
  swapcontext(&home, &away);
  swapcontext(&home, &away);

  pthread_t thread;
  void* result = NULL;
  pthread_create(&thread, NULL, leave, stack);
  pthread_join(thread, &result);
  return steps == 1 && result == stack ? 0 : 1;
}
