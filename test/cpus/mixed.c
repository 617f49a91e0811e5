// One recording holds a 32-bit and a 64-bit process, each with its own values.
// RUN: %cc -O2 -m32 %s -o %t.32 && %cc -O2 %s -o %t.64
// RUN: %capture -e show -- sh -c '%t.32 && %t.64' && %events | FileCheck %s
// CHECK:      app:show:entry size=4294967295, at=0xffffffff, span={text="heap", length=-1}, wide=0.25
// CHECK-NEXT: app:show:return retval=0xffffffff
// CHECK-NEXT: app:show:entry size=18446744073709551615, at=0xffffffffffffffff, span={text="heap", length=-1}, wide=0.25
// CHECK-NEXT: app:show:return retval=0xffffffffffffffff
// RUN: babeltrace2 %t.trace | grep -c app:show | grep -x 4
// RUN: tracectl list %t.32 | grep app:show
//
// Buffers that exceed its address space cost it only its events.
// RUN: %capture -e show --buffer-size 8G -- %t.32 2>&1 | FileCheck %s --check-prefix=LARGE
// LARGE: it cannot map its buffers
// LARGE: weft: 0 events, 2 lost

#include <stddef.h>
#include <string.h>

struct Span {
  const char* text;
  ptrdiff_t length;
};

void* volatile kept;

__attribute__((noinline)) void* show(size_t size, void* at, struct Span span, long double wide) {
  kept = (void*)span.text;
  return at;
}

int main(void) { return show(-1, (void*)-1, (struct Span){strdup("heap"), -1}, 0.25) == NULL; }
