/* Counts the calls that -finstrument-functions reports, and prints that at exit. */
#include <stdio.h>

#define UNCOUNTED __attribute__((no_instrument_function))

static long calls;

UNCOUNTED void __cyg_profile_func_enter(void* function, void* caller) { ++calls; }
UNCOUNTED void __cyg_profile_func_exit(void* function, void* caller) {}
UNCOUNTED __attribute__((destructor)) static void report(void) { fprintf(stderr, "%ld\n", calls); }
