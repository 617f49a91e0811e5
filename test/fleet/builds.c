// A function's build is the linker's id or, without one, a hash that changes with the code.
// RUN: %cc -O2 -DN=1 -Wl,--build-id=0x0123abcd %s -o %t && %capture -- %t
// RUN: tracectl info --events --json %t.trace | FileCheck %s --check-prefix=LINKED
// LINKED: "name":"app:main:entry"{{.*}}"build":"0123abcd"

// RUN: %cc -O2 -DN=1 -Wl,--build-id=none %s -o %t && %capture -- %t
// RUN: tracectl info --events --json %t.trace > %t.classes
// RUN: %cc -O2 -DN=2 -Wl,--build-id=none %s -o %t && %capture -- %t
// RUN: tracectl info --events --json %t.trace >> %t.classes
// RUN: FileCheck %s --check-prefix=HASHED < %t.classes
// HASHED: "name":"app:main:entry"{{.*}}"build":"[[FIRST:[0-9a-f]{16}]]"
// HASHED: "name":"app:main:return"{{.*}}"build":"[[FIRST]]"
// HASHED-NOT: [[FIRST]]
// HASHED: "name":"app:main:return"{{.*}}"build":"{{[0-9a-f]{16}"}}

#ifndef N
#define N 1
#endif

volatile int sink;

int main(void) {
  sink = N;
  return 0;
}
