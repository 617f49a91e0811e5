// A Weft trace merges by time with an LTTng trace of the same run.
// RUN: %python %S/Inputs/merge.py %s %build/lib/libweft.a

#include <lttng/tracef.h>
#include <time.h>
#include <weft/trace.h>

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

int main(void) {
  for (int turn = 0; turn < 2000; ++turn) {
    if (turn % 2 == 0) {
      WEFT_TRACE(turns, weft, turn);
    } else {
      lttng_ust_tracef("%d", turn);
    }
    // The clocks must agree to within this many nanoseconds.
    for (const long end = now() + (turn % 100 == 99 ? 5000000 : 2000); now() < end;) continue;
  }
  return 0;
}
