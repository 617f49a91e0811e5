#include "emit.h"

#include <string.h>
#include <time.h>

#ifdef WITH_LTTNG
#ifdef IN_LIBRARY /* The program holds the provider. */
#define LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE
#else
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#endif
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "emit_provider.h"
#else
#include <weft/trace.h>
#endif

static void emit_words(unsigned writer, unsigned n, unsigned check) {
#ifdef WITH_LTTNG
  lttng_ust_tracepoint(fault, words, writer, n, check);
#else
  WEFT_TRACE(fault, words, writer, n, check);
#endif
}

static void emit_text(unsigned writer, unsigned n, unsigned check) {
  char letters[48] = {0};
  memset(letters, 'a' + n % 26, 1 + n % 40);
  const char* text = letters;
#ifdef WITH_LTTNG
  lttng_ust_tracepoint(fault, text, writer, n, text, check);
#else
  WEFT_TRACE(fault, text, writer, n, text, check);
#endif
}

static void emit_list(unsigned writer, unsigned n, unsigned check) {
  const unsigned list[] = {n, n, n, n, n};
#ifdef WITH_LTTNG
  lttng_ust_tracepoint(fault, list, writer, n, list, 1 + n % 5, check);
#else
  WEFT_TRACE(fault, list, writer, n, WEFT_ARRAY(list, list, 1 + n % 5), check);
#endif
}

void emit(struct Ledger* ledger, unsigned writer) {
  const unsigned n = ledger->finished[writer];
  (n % 3 == 0 ? emit_words : n % 3 == 1 ? emit_text : emit_list)(writer, n, writer * 40503 + n * 7);
  ledger->finished[writer] = n + 1;
  if (writer == 0 && n < kTimes) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    ledger->times[n] = now.tv_sec * 1000000000ULL + now.tv_nsec;
  }
}
