#include "shop.h"

#include <errno.h>
#include <lttng/tracef.h>
#include <lttng/tracelog.h>

int main(void) {
  static const long long kNumbers[] = {0, -1, 5, 10, 144, 300, -129, 0x123456789abcdef0};
  static const int kItems[] = {1, -2, 0x12345678, 4, 5};
  static char text[4001];
  unsigned i;
  for (i = 0; i < sizeof kNumbers / sizeof kNumbers[0]; ++i) {
    tracepoint(shop, numbers, kNumbers[i], (double)kNumbers[i] / 3);
  }
  tracepoint(shop, lists, kItems, 0, "\0\0\0", NULL);
  tracepoint(shop, lists, kItems, 2, "ab\0d", "tab\there");
  tracepoint(shop, lists, kItems, 5, "caf\xc3\xa9 \"au\" lait", "");
  memset(text, 'x', sizeof text - 1);
  tracepoint(shop, blob, text, 3000);
  tracepoint(shop, blob, NULL, 0);
  tracepoint(shop, twins, kItems, 7);
  tracepoint(shop, empty);
  tracepoint(shop, void_arguments);
  tracepoint(shop, unused_argument, 7);
  tracepoint(shop, wide, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
  if (tracepoint_enabled(shop, enter)) do_tracepoint(shop, enter, text);
  lttng_ust_tracepoint(shop, leave, "Ada");

  errno = ENOENT;
  tracef("%s, %5.2f, %m", "formatted", 2.5);
  tracef("%.2000s", text);
  tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_NOTICE, "%d", 1);
  lttng_ust_tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT, "plain");
  return 0;
}
