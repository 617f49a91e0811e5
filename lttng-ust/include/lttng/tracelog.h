/* LTTng-UST's tracelog(): a formatted message, with its place and an event for each level. */
#ifndef WEFT_LTTNG_TRACELOG_H_
#define WEFT_LTTNG_TRACELOG_H_

#pragma GCC system_header

#include <lttng/weft-messages.h>

/* clang-format off */
#define WEFT_UST_LOG_WITH_(function, level, ...)                                            \
  do {                                                                                      \
    if (lttng_ust_tracepoint_enabled(lttng_ust_tracelog, level))                           \
      function(WEFT_UST_NAME_(fire, lttng_ust_tracelog, level), __LINE__, __FILE__, __func__, \
               __VA_ARGS__);                                                                \
  } while (0)
#define lttng_ust_tracelog(level, ...) WEFT_UST_LOG_WITH_(__weft_ust_printf, level, __VA_ARGS__)
#define lttng_ust_vtracelog(level, format, arguments) \
  WEFT_UST_LOG_WITH_(__weft_ust_vprintf, level, format, arguments)
#ifdef WEFT_UST_OLD_NAMES_
#define tracelog lttng_ust_tracelog
#define vtracelog lttng_ust_vtracelog
#endif

WEFT_UST_MESSAGE_CLASS_(lttng_ust_tracelog,
  lttng_ust_field_integer(int, line, line)
  lttng_ust_field_string(file, file)
  lttng_ust_field_string(func, func))
#define WEFT_UST_LOG_EVENT_(level) WEFT_UST_MESSAGE_EVENT_(lttng_ust_tracelog, level, level)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_EMERG)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_ALERT)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_CRIT)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_WARNING)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_NOTICE)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_SYSTEM)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROGRAM)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROCESS)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_MODULE)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_FUNCTION)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_LINE)
WEFT_UST_LOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG)
/* clang-format on */

#endif /* WEFT_LTTNG_TRACELOG_H_ */
