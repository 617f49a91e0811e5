/* LTTng-UST's interface for providers and tracepoints, made of Weft's events.
 * docs/from-lttng.md is the manual. */
#pragma GCC system_header

#ifndef WEFT_LTTNG_TRACEPOINT_H_
#define WEFT_LTTNG_TRACEPOINT_H_

/* Programs, and the expressions of their fields, rely on getting these from here. */
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <float.h>
#include <limits.h>
#include <lttng/ust-api-compat.h>
#include <lttng/ust-compiler.h>
#include <lttng/ust-config.h>
#include <lttng/ust-version.h>
#include <lttng/weft-events.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#if __has_include(<urcu/compiler.h>) && __has_include(<urcu/config.h>)
#include <urcu/compiler.h>
#include <urcu/system.h>
#elif !defined(caa_likely)
#define caa_likely(x) __builtin_expect(!!(x), 1)
#define caa_unlikely(x) __builtin_expect(!!(x), 0)
#define CAA_ARRAY_SIZE(array) (sizeof(array) / sizeof *(array))
#endif

#define LTTNG_UST_TRACEPOINT_NAME_LEN_MAX 256

/* clang-format off */
enum {
  LTTNG_UST_TRACEPOINT_LOGLEVEL_EMERG,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_ALERT,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_CRIT,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_WARNING,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_NOTICE,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_SYSTEM,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROGRAM,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROCESS,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_MODULE,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_FUNCTION,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_LINE,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG
};

#define lttng_ust_tracepoint_enabled(provider, name) \
  __builtin_expect(WEFT_UST_IS_ON_(provider, name), 0)
#define lttng_ust_do_tracepoint(provider, name, ...) WEFT_UST_NAME_(fire, provider, name)(__VA_ARGS__)
#define lttng_ust_tracepoint(provider, name, ...)           \
  do {                                                      \
    if (lttng_ust_tracepoint_enabled(provider, name))       \
      lttng_ust_do_tracepoint(provider, name, __VA_ARGS__); \
  } while (0)

#define LTTNG_UST_TP_ARGS(...) __VA_ARGS__
#define LTTNG_UST_TP_FIELDS(...) __VA_ARGS__
#define LTTNG_UST_TP_ENUM_VALUES(...) __VA_ARGS__
#define LTTNG_UST__TP_PARAMS(...) __VA_ARGS__

#define LTTNG_UST_TRACEPOINT_EVENT(provider, name, arguments, fields) \
  WEFT_UST_CLASS_(provider, name, fields, arguments)                  \
  WEFT_UST_INSTANCE_(provider, name, provider, name, arguments)
#define LTTNG_UST_TRACEPOINT_EVENT_CLASS(provider, name, arguments, fields) \
  WEFT_UST_CLASS_(provider, name, fields, arguments)
#define LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(class_provider, class_name, provider, name, ...) \
  WEFT_UST_INSTANCE_(class_provider, class_name, provider, name, __VA_ARGS__)
#define LTTNG_UST_TRACEPOINT_LOGLEVEL(provider, name, level) WEFT_UST_LEVEL_(provider, name, level)
#define LTTNG_UST_TRACEPOINT_ENUM(provider, name, values) WEFT_UST_ENUM_(provider, name, values)
#define LTTNG_UST_TRACEPOINT_MODEL_EMF_URI(provider, name, uri)

#define lttng_ust_field_enum_value(label, value) WEFT_UST_LABEL_(label, value, value)
#define lttng_ust_field_enum_range(label, first, last) WEFT_UST_LABEL_(label, first, last)
#define lttng_ust_field_enum_auto(label) WEFT_UST_NEXT_LABEL_(label)

#define lttng_ust_field_unused(value)
#define lttng_ust_field_integer(...) WEFT_UST_NUMBER_(0, "", __VA_ARGS__)
#define lttng_ust_field_integer_hex(...) WEFT_UST_NUMBER_(WEFT_UST_HEX_, "", __VA_ARGS__)
#define lttng_ust_field_integer_nowrite(...) WEFT_UST_NUMBER_(WEFT_UST_NOWRITE_, "", __VA_ARGS__)
#define lttng_ust_field_integer_network(...) WEFT_UST_SWAPPED_(0, __VA_ARGS__)
#define lttng_ust_field_integer_network_hex(...) WEFT_UST_SWAPPED_(WEFT_UST_HEX_, __VA_ARGS__)
#define lttng_ust_field_float(...) WEFT_UST_NUMBER_(0, "", __VA_ARGS__)
#define lttng_ust_field_float_nowrite(...) WEFT_UST_NUMBER_(WEFT_UST_NOWRITE_, "", __VA_ARGS__)
#define lttng_ust_field_string(...) WEFT_UST_STRING_(0, __VA_ARGS__)
#define lttng_ust_field_string_nowrite(...) WEFT_UST_STRING_(WEFT_UST_NOWRITE_, __VA_ARGS__)
#define lttng_ust_field_enum(...) WEFT_UST_LABELLED_(0, __VA_ARGS__)
#define lttng_ust_field_enum_nowrite(...) WEFT_UST_LABELLED_(WEFT_UST_NOWRITE_, __VA_ARGS__)

#define lttng_ust_field_array(...) WEFT_UST_ARRAY_(0, __VA_ARGS__)
#define lttng_ust_field_array_hex(...) WEFT_UST_ARRAY_(WEFT_UST_HEX_, __VA_ARGS__)
#define lttng_ust_field_array_network(...) WEFT_UST_ARRAY_(WEFT_UST_NETWORK_, __VA_ARGS__)
#define lttng_ust_field_array_network_hex(...) \
  WEFT_UST_ARRAY_(WEFT_UST_NETWORK_HEX_, __VA_ARGS__)
#define lttng_ust_field_array_text(...) WEFT_UST_ARRAY_(WEFT_UST_TEXT_, __VA_ARGS__)
#define lttng_ust_field_array_nowrite(...) WEFT_UST_ARRAY_(WEFT_UST_NOWRITE_, __VA_ARGS__)
#define lttng_ust_field_array_nowrite_hex(...) WEFT_UST_ARRAY_(WEFT_UST_NOWRITE_, __VA_ARGS__)
#define lttng_ust_field_array_network_nowrite(...) \
  WEFT_UST_ARRAY_(WEFT_UST_NETWORK_NOWRITE_, __VA_ARGS__)
#define lttng_ust_field_array_network_nowrite_hex(...) \
  WEFT_UST_ARRAY_(WEFT_UST_NETWORK_NOWRITE_, __VA_ARGS__)
#define lttng_ust_field_array_text_nowrite(...) \
  WEFT_UST_ARRAY_(WEFT_UST_TEXT_NOWRITE_, __VA_ARGS__)

#define lttng_ust_field_sequence(...) WEFT_UST_SEQUENCE_(0, __VA_ARGS__)
#define lttng_ust_field_sequence_hex(...) WEFT_UST_SEQUENCE_(WEFT_UST_HEX_, __VA_ARGS__)
#define lttng_ust_field_sequence_network(...) WEFT_UST_SEQUENCE_(WEFT_UST_NETWORK_, __VA_ARGS__)
#define lttng_ust_field_sequence_network_hex(...) \
  WEFT_UST_SEQUENCE_(WEFT_UST_NETWORK_HEX_, __VA_ARGS__)
#define lttng_ust_field_sequence_text(...) WEFT_UST_SEQUENCE_(WEFT_UST_TEXT_, __VA_ARGS__)
#define lttng_ust_field_sequence_nowrite(...) WEFT_UST_SEQUENCE_(WEFT_UST_NOWRITE_, __VA_ARGS__)
#define lttng_ust_field_sequence_nowrite_hex(...) WEFT_UST_SEQUENCE_(WEFT_UST_NOWRITE_, __VA_ARGS__)
#define lttng_ust_field_sequence_network_nowrite(...) \
  WEFT_UST_SEQUENCE_(WEFT_UST_NETWORK_NOWRITE_, __VA_ARGS__)
#define lttng_ust_field_sequence_network_nowrite_hex(...) \
  WEFT_UST_SEQUENCE_(WEFT_UST_NETWORK_NOWRITE_, __VA_ARGS__)
#define lttng_ust_field_sequence_text_nowrite(...) \
  WEFT_UST_SEQUENCE_(WEFT_UST_TEXT_NOWRITE_, __VA_ARGS__)
/* clang-format on */

#if LTTNG_UST_COMPAT_API(0)
#define WEFT_UST_OLD_NAMES_ 1
#include <lttng/weft-old-names.h>
#endif

#endif /* WEFT_LTTNG_TRACEPOINT_H_ */

/* Each provider's header comes here again, and may be the one whose probes are to be made. */
#undef WEFT_UST_CLASS_
#undef WEFT_UST_INSTANCE_
#undef WEFT_UST_ENUM_
#undef WEFT_UST_LEVEL_
#if !defined(WEFT_ENABLED)
#define WEFT_UST_CLASS_(...)
#define WEFT_UST_INSTANCE_ WEFT_UST_IDLE_INSTANCE_
#define WEFT_UST_ENUM_(...)
#define WEFT_UST_LEVEL_(...)
#elif defined(WEFT_LTTNG_UST_OUT_OF_LINE) && !defined(LTTNG_UST_TRACEPOINT_CREATE_PROBES) && \
    !defined(TRACEPOINT_CREATE_PROBES)
#define WEFT_UST_CLASS_(...)
#define WEFT_UST_INSTANCE_ WEFT_UST_IMPORTED_INSTANCE_
#define WEFT_UST_ENUM_(...)
#define WEFT_UST_LEVEL_(...)
#else
#define WEFT_UST_CLASS_ WEFT_UST_DEFINE_CLASS_
#define WEFT_UST_ENUM_ WEFT_UST_DEFINE_ENUM_
#define WEFT_UST_LEVEL_ WEFT_UST_DEFINE_LEVEL_
#ifdef WEFT_LTTNG_UST_OUT_OF_LINE
#define WEFT_UST_INSTANCE_ WEFT_UST_EXPORTED_INSTANCE_
#else
#define WEFT_UST_INSTANCE_ WEFT_UST_DEFINE_INSTANCE_
#endif
#endif
