// However the code generator lays out a frame, entry and return name the same one.
// DEFINE: %{check} = %s -o %t && %capture -- %t && %events | FileCheck %s \
// DEFINE:   && babeltrace2 %t.trace | %python %S/Inputs/frames.py | grep -x '7 calls nest'
// RUN: %cc -O0 %{check}
// RUN: %cc -O0 -fomit-frame-pointer -Xclang -disable-O0-optnone %{check}
// RUN: %cc -O1 %{check}
// RUN: %cc -O2 -fno-omit-frame-pointer %{check}
// RUN: %cc -O2 -fno-omit-frame-pointer -momit-leaf-frame-pointer %{check}
// RUN: %cc -O3 -g -fstack-protector-all -fstack-clash-protection %{check}
// RUN: %cc -Os -fPIC %if aarch64 %{-mbranch-protection=standard%} %else %{-fcf-protection%} -ffunction-sections %{check}
// RUN: %cc -Oz -fno-pic -no-pie -mstackrealign %{check}
// RUN: %cc -O2 %if !aarch64 %{-masm=intel%} %if x86_64 %{-mcmodel=medium%} %{check}
// RUN: %cc -O2 -flto -fuse-ld=lld %{check}
// RUN: %cc -O2 -flto=thin -fuse-ld=lld %{check}
// RUN: %if !cross %{ %cc -O2 -fsanitize=memory %{check} %}
// RUN: %if !cross %{ %cc -O2 -fprofile-instr-generate=%t.profraw -fpatchable-function-entry=5 %{check} %}
//
// The same by way of assembly and of bitcode.
// DEFINE: %{finish} = -o %t && %capture -- %t && %events | FileCheck %s
// RUN: %cc -O2 -S %s -o %t.s && weft-cc %t.s %{finish}
// RUN: %if x86_64 %{ %cc -O2 -S -masm=intel %s -o %t.s && weft-cc %t.s %{finish} %}
// RUN: %cc -O2 -c -emit-llvm %s -o %t.bc && weft-cc -O2 %t.bc %{finish}

#include <alloca.h>

#define KEEP __attribute__((noinline))

volatile int sink;
void* volatile escaped;

// Its locals would be in the red zone, where a probe's call would overwrite them.
KEEP int leaf(int n) {
  volatile int locals[8];
  for (int i = 0; i < 8; ++i) locals[i] = n + i;
  return locals[0] + locals[7];
}

KEEP int grows(int n) {
  if (n < 0) return 0;
  escaped = alloca(n);
  return leaf(n) + 1;
}

KEEP int aligned(int n) {
  _Alignas(256) char block[256];
  escaped = block;
  return grows(n) + 1;
}

KEEP int large(int n) {
  char block[70000];
  escaped = block;
  return aligned(n) + 1;
}

KEEP __attribute__((optnone)) int unoptimized(int n) { return large(n) + 1; }

KEEP int many(int a, int b, int c, int d, int e, int f, int g, int h) {
  if (sink != 0) return 0;
  return unoptimized(a + b + c + d + e + f + g + h) + 1;
}

int main(void) { return many(1, 2, 3, 4, 5, 6, 7, 8) - 84; }
// CHECK:      app:many:entry a=1, b=2, c=3, d=4, e=5, f=6, g=7, h=8
// CHECK:      app:leaf:entry n=36
// CHECK-NEXT: app:leaf:return retval=79
// CHECK:      app:many:return retval=84
