/* A provider that includes nothing for what it uses. */
#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER p
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "Inputs/includes.h"

#if !defined(INCLUDES_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define INCLUDES_H

#include <lttng/tracepoint.h>

/* clang-format off */
TRACEPOINT_EVENT(p, e, TP_ARGS(bool, yes, size_t, count), TP_FIELDS(
    ctf_integer(bool, yes, yes)
    ctf_integer(int, error, errno)
    ctf_integer(int, most, INT_MAX)
    ctf_integer(int, has_thread, pthread_self() != 0)
    ctf_integer(size_t, count, count)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
