/* Every kind of declaration and field, under both sets of names. */
#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER shop
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "shop.h"

#if !defined(SHOP_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define SHOP_H

#include <lttng/tracepoint.h>
#include <stdbool.h>

/* clang-format off */
TRACEPOINT_ENUM(shop, size, TP_ENUM_VALUES(
    ctf_enum_auto("none")
    ctf_enum_value("owed", -1)
    ctf_enum_range("few", 1, 9)
    ctf_enum_auto("ten")
    ctf_enum_value("a \"gross\"", 144)))

TRACEPOINT_EVENT(shop, numbers, TP_ARGS(long long, n, double, x), TP_FIELDS(
    ctf_integer(char, c, n)
    ctf_integer(unsigned char, uc, n)
    ctf_integer(short, s, n)
    ctf_integer(bool, b, n)
    ctf_integer(uint64_t, u64, n)
    ctf_integer(int, struct, n + 1)
    ctf_integer(int, _under, n + 2)
    ctf_integer_hex(int, hex, n)
    ctf_integer_hex(int8_t, hex8, n)
    ctf_integer_hex(void*, pointer, (void*)(long)n)
    ctf_integer_network(uint16_t, port, n)
    ctf_integer_network(int64_t, big, n)
    ctf_integer_network_hex(uint32_t, address, n)
    ctf_integer_nowrite(int, hidden, n)
    ctf_float(float, f, x)
    ctf_float(double, d, x)
    ctf_float_nowrite(double, hidden_real, x)
    ctf_enum(shop, size, int, size, n)
    ctf_enum_nowrite(shop, size, int, hidden_size, n)))
TRACEPOINT_LOGLEVEL(shop, numbers, TRACE_WARNING)

LTTNG_UST_TRACEPOINT_EVENT(TRACEPOINT_PROVIDER, lists,
  LTTNG_UST_TP_ARGS(const int*, items, unsigned, count, const char*, text, const char*, maybe),
  LTTNG_UST_TP_FIELDS(
    lttng_ust_field_array(int, three, items, 3)
    lttng_ust_field_array_hex(int, three_hex, items, 3)
    lttng_ust_field_array_network(int, three_big, items, 3)
    lttng_ust_field_array_network_hex(uint16_t, halves, items, 4)
    lttng_ust_field_array_nowrite(int, hidden_three, items, 3)
    lttng_ust_field_array_text(char, start, text, 4)
    lttng_ust_field_sequence(int, some, items, unsigned, count)
    lttng_ust_field_sequence_hex(uint8_t, bytes, text, uint8_t, count)
    lttng_ust_field_sequence_network(int, some_big, items, size_t, count)
    lttng_ust_field_sequence_network_hex(int, some_big_hex, items, uint16_t, count)
    lttng_ust_field_sequence_nowrite(int, hidden_some, items, size_t, count)
    lttng_ust_field_sequence_text(char, part, text, size_t, count)
    lttng_ust_field_string(text, text)
    lttng_ust_field_string(maybe, maybe)
    lttng_ust_field_string_nowrite(hidden_text, text)))

TRACEPOINT_EVENT(shop, blob, TP_ARGS(const char*, data, size_t, size), TP_FIELDS(
    ctf_integer(size_t, data_length, size)
    ctf_sequence(uint8_t, data, data, size_t, size)))
/* A field that is not written may have the name of one that is. */
TRACEPOINT_EVENT(shop, twins, TP_ARGS(const int*, items, int, n), TP_FIELDS(
    ctf_integer_nowrite(int, early, n + 1)
    ctf_integer(int, early, n)
    ctf_integer(int, late, n)
    ctf_integer_nowrite(int, late, n + 1)
    ctf_sequence(int, both, items, unsigned, 1)
    ctf_sequence_nowrite(int, both, items, unsigned, 2)))
TRACEPOINT_EVENT(shop, empty, TP_ARGS(), TP_FIELDS())
TRACEPOINT_EVENT(shop, void_arguments, TP_ARGS(void), TP_FIELDS(ctf_integer(int, one, 1)))
TRACEPOINT_EVENT(shop, unused_argument, TP_ARGS(int, n), TP_FIELDS(ctf_unused(n)))

#define SHOP_TEN_ARGUMENTS TP_ARGS(int, a, int, b, int, c, int, d, int, e, int, f, int, g, int, h, \
                                   int, i, int, j)
#define SHOP_THREE(x) ctf_integer(int, x##1, x) ctf_integer(int, x##2, 2 * (x)) ctf_integer(int, x##3, 3 * (x))
TRACEPOINT_EVENT(shop, wide, SHOP_TEN_ARGUMENTS, TP_FIELDS(
    SHOP_THREE(a) SHOP_THREE(b) SHOP_THREE(c) SHOP_THREE(d) SHOP_THREE(e)
    SHOP_THREE(f) SHOP_THREE(g) SHOP_THREE(h) SHOP_THREE(i) SHOP_THREE(j)))

TRACEPOINT_EVENT_CLASS(shop, door, TP_ARGS(const char*, who), TP_FIELDS(ctf_string(who, who)))
#define SHOP_DOOR(name, arguments) TRACEPOINT_EVENT_INSTANCE(shop, door, name, TP_ARGS(arguments))
SHOP_DOOR(enter, TP_ARGS(const char*, who))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(shop, door, shop, leave, LTTNG_UST_TP_ARGS(const char*, who))
LTTNG_UST_TRACEPOINT_LOGLEVEL(shop, leave, LTTNG_UST_TRACEPOINT_LOGLEVEL_ALERT)
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
