// RUN: rm -rf %t.trace && weft-c++ -O2 %s -o %t && tracectl record -o %t.trace -- %t
// RUN: tracectl tree %t.trace | FileCheck %s
// CHECK:      s  main() = 0
// CHECK-NEXT: s  ├─ Middle(n=1)  [threw]
// CHECK-NEXT: s  │  ├─ Throw(n=1)  [threw]
// CHECK-NEXT: s  │  └─ Clean(n=2) = 2
// CHECK-NEXT: s  └─ Clean(n=3) = 3
// RUN: tracectl report %t.trace -e Throw --json | FileCheck %s --check-prefix=REPORT
// REPORT: "function":"Throw"{{.*}}"calls":1,"throws":1

volatile int sink;

[[gnu::noinline]] void Throw(int n) {
  if (n > sink) throw n;
}
[[gnu::noinline]] int Clean(int n) { return sink = n, n; }

[[gnu::noinline]] void Middle(int n) {
  try {
    Throw(n);
  } catch (int) {
    Clean(2);
    throw;
  }
}

int main() {
  try {
    Middle(1);
  } catch (int) {
    Clean(3);
  }
}
