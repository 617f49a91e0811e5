/* The events of shop.c, as LTTng-UST needs them declared. It includes this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER shop
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "shop_provider.h"

#if !defined(SHOP_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define SHOP_PROVIDER_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT_CLASS(shop, item, LTTNG_UST_TP_ARGS(int, id, const char*, name),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, id, id) lttng_ust_field_string(name, name)))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(shop, item, shop, sale, LTTNG_UST_TP_ARGS(int, id, const char*, name))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(shop, item, shop, alarm, LTTNG_UST_TP_ARGS(int, id, const char*, name))
LTTNG_UST_TRACEPOINT_LOGLEVEL(shop, alarm, LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR)
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(shop, item, shop, debug, LTTNG_UST_TP_ARGS(int, id, const char*, name))
LTTNG_UST_TRACEPOINT_LOGLEVEL(shop, debug, LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG)
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
