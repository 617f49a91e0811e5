/* shop FIRST: emits three events for each of ten ids. */
#include <stdlib.h>

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "shop_provider.h"

int main(int argc, char** argv) {
  const int first = argc > 1 ? atoi(argv[1]) : 0;
  for (int id = first; id < first + 10; ++id) {
    const char* name = id % 3 == 0 ? "bread" : "apple";
    lttng_ust_tracepoint(shop, sale, id, name);
    lttng_ust_tracepoint(shop, alarm, id, name);
    lttng_ust_tracepoint(shop, debug, id, name);
  }
  return 0;
}
