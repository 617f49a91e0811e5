/* The event of rows.c, as LTTng-UST needs it declared. It includes this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER test
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "rows_provider.h"

#if !defined(ROWS_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define ROWS_PROVIDER_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(test, row, LTTNG_UST_TP_ARGS(int, round, int, id, const struct Row*, row),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(int, round, round)
        lttng_ust_field_integer(int, id, id)
        lttng_ust_field_integer(int8_t, s8, row->s8)
        lttng_ust_field_integer(uint8_t, u8, row->u8)
        lttng_ust_field_integer(int32_t, s32, row->s32)
        lttng_ust_field_integer(uint32_t, u32, row->u32)
        lttng_ust_field_integer(int64_t, s64, row->s64)
        lttng_ust_field_float(float, f32, row->f32)
        lttng_ust_field_float(double, f64, row->f64)
        lttng_ust_field_string(name, row->name)
        lttng_ust_field_string(other, row->other)
        lttng_ust_field_sequence(uint16_t, payload, row->payload, unsigned, row->length)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
