/* LTTng-UST's tracef(): a formatted message. */
#ifndef WEFT_LTTNG_TRACEF_H_
#define WEFT_LTTNG_TRACEF_H_

#pragma GCC system_header

#include <lttng/weft-messages.h>

/* clang-format off */
#define WEFT_UST_TRACE_WITH_(function, ...)                                   \
  do {                                                                        \
    if (__builtin_expect(__weft_ust_is_on_lttng_ust_tracef___event(), 0))     \
      function(__weft_ust_fire_lttng_ust_tracef___event, 0, "", "", __VA_ARGS__); \
  } while (0)
#define lttng_ust_tracef(...) WEFT_UST_TRACE_WITH_(__weft_ust_printf, __VA_ARGS__)
#define lttng_ust_vtracef(format, arguments) \
  WEFT_UST_TRACE_WITH_(__weft_ust_vprintf, format, arguments)
#ifdef WEFT_UST_OLD_NAMES_
#define tracef lttng_ust_tracef
#define vtracef lttng_ust_vtracef
#endif

WEFT_UST_MESSAGE_CLASS_(lttng_ust_tracef, )
WEFT_UST_MESSAGE_EVENT_(lttng_ust_tracef, event, LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG)
/* clang-format on */

#endif /* WEFT_LTTNG_TRACEF_H_ */
