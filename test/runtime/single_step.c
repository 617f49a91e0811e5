// A debugger that steps through a probe restarts its sequence at each step. The event still
// arrives, and the stack can be unwound at every instruction on the way.

// RUN: weft-cc -O2 %s -o %t && rm -rf %t.trace
// RUN: tracectl record -o %t.trace -e add gdb -nx -q -batch -x %S/Inputs/single_step.py %t > %t.out
// RUN: grep 'stepped through the runtime' %t.out
// RUN: tracectl print %t.trace | FileCheck %s

// CHECK: app:add:entry a=1, b=2
// CHECK-NEXT: app:add:return retval=3

__attribute__((noinline)) int add(int a, int b) { return a + b; }

int main(int argc, char** argv) { return add(argc, 2) - 3; }
