// What a program gets from LTTng-UST's headers without asking, it gets from ours.
// RUN: clang -I%S -fsyntax-only -Wall -Werror %s
// RUN: %cc --lttng-ust -I%S -Wall -Werror %s -o %t
// RUN: %capture -e 'p:*' -- %t && %events | FileCheck %s
// RUN: %cc -m32 --lttng-ust -I%S -Wall -Werror %s -o %t
// RUN: %capture -e 'p:*' -- %t && %events | FileCheck %s
// RUN: tracectl list %t | not grep unprobed
// CHECK: p:e yes=1, error=2, most=2147483647, has_thread=1, count=3

#define TRACEPOINT_CREATE_PROBES
#define TRACEPOINT_DEFINE
#include "Inputs/includes.h"

#if LTTNG_UST_COMPAT_API(0) && LTTNG_UST_TRACEPOINT_NAME_LEN_MAX == 256
lttng_ust_notrace static void unprobed(void) {
  const ssize_t three[3] = {0};
  errno = ENOENT;
  tracepoint(p, e, true, CAA_ARRAY_SIZE(three));
}
#endif

int main(void) { unprobed(); }
