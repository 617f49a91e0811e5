// Rows of a report: by a recursive function's result, of one overload, and on a narrow terminal.

// RUN: %cxx -O2 %s -o %t && %capture -e 'Fib,Over,Void,Value,Unused<1, 2>' -- %t 2>&1 | FileCheck %s
// CHECK: 'Unused<1, 2>'

// RUN: tracectl report %t.trace --by retval -e Fib --json > %t.json
// RUN: %python -c 'import json, sys; rows = list(map(json.loads, sys.stdin)); \
// RUN:   assert len(rows) == 7 and all(row["total_ns"] >= row["max_ns"] for row in rows)' < %t.json

// RUN: tracectl report %t.trace -e 'Over(int x),Void' --sort name | FileCheck %s --check-prefix=ONE
// ONE: FUNCTION
// ONE-NEXT: Over(int x)
// ONE-NEXT: Void
// ONE-EMPTY:

// RUN: script -qec 'stty cols 80; NO_COLOR=1 tracectl report %t.trace' /dev/null \
// RUN:   | FileCheck %s --check-prefix=NARROW
// RUN: script -qec 'stty cols 80; NO_COLOR=1 tracectl report %t.trace --diff %t.trace' /dev/null \
// RUN:   | FileCheck %s --check-prefix=NARROW
// NARROW: Over(double x)

// A function without a result does not get that of the one that it jumps to.
// RUN: tracectl export %t.trace -e Void --format chrome -o - | FileCheck %s --check-prefix=VOID
// VOID: "Void"
// VOID-NOT: retval

#include <weft/trace.h>

volatile int sink;

WEFT_FUNCTION int Fib(int n) { return n < 2 ? n : Fib(n - 1) + Fib(n - 2); }
[[gnu::noinline]] void Over(int x) { sink = x; }
[[gnu::noinline]] void Over(double x) { sink = static_cast<int>(x); }
[[gnu::noinline]] int Value(int x) { return sink = x; }
[[gnu::noinline]] void Void(int x) { Value(x); }

int main(int argc, char**) {
  Over(Fib(6 + argc));
  Over(0.5 * argc);
  Void(argc);
}
