/* The events of emit.c, as LTTng-UST needs them declared. It includes this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER fault
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "emit_provider.h"

#if !defined(EMIT_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define EMIT_PROVIDER_H

#include <lttng/tracepoint.h>

/* clang-format off */
#define HEAD lttng_ust_field_integer(unsigned, writer, writer) lttng_ust_field_integer(unsigned, n, n)
#define TAIL lttng_ust_field_integer(unsigned, check, check)
LTTNG_UST_TRACEPOINT_EVENT(fault, words,
    LTTNG_UST_TP_ARGS(unsigned, writer, unsigned, n, unsigned, check),
    LTTNG_UST_TP_FIELDS(HEAD TAIL))
LTTNG_UST_TRACEPOINT_EVENT(fault, text,
    LTTNG_UST_TP_ARGS(unsigned, writer, unsigned, n, const char*, text, unsigned, check),
    LTTNG_UST_TP_FIELDS(HEAD lttng_ust_field_string(text, text) TAIL))
LTTNG_UST_TRACEPOINT_EVENT(fault, list,
    LTTNG_UST_TP_ARGS(unsigned, writer, unsigned, n, const unsigned*, list, unsigned, size, unsigned, check),
    LTTNG_UST_TP_FIELDS(HEAD lttng_ust_field_sequence(unsigned, list, list, unsigned, size) TAIL))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
