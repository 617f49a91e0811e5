// RUN: rm -rf %t.trace && weft-cc -O2 %s -o %t && tracectl record -o %t.trace -- %t
// RUN: tracectl tree %t.trace --depth 4 | FileCheck %s
// CHECK:      main() = 0
// CHECK-NEXT: ├─ is_even(n=2) = 1
// CHECK-NEXT: │  └─ is_odd(n=1) = 1
// CHECK-NEXT: │     └─ is_even(n=0) = 1
// CHECK-NEXT: └─ is_even(n=200001) = 0
// RUN: tracectl report %t.trace -e is_odd --json | FileCheck %s --check-prefix=REPORT
// REPORT: "calls":100002,

volatile int sink;

int is_odd(int n);

__attribute__((noinline)) int is_even(int n) {
  sink = n;
  if (n == 0) return 1;
  __attribute__((musttail)) return is_odd(n - 1);
}

__attribute__((noinline)) int is_odd(int n) {
  sink = n;
  if (n == 0) return 0;
  __attribute__((musttail)) return is_even(n - 1);
}

int main(void) {
  sink = is_even(2);
  sink = is_even(200001);
  return 0;
}
