/* How a provider's declarations become Weft's events. Include <lttng/tracepoint.h>, not this.
 *
 * A class is a struct with a member for each field, and a function that fills one in from the
 * arguments. An instance is an event of that struct. The plugin reads the members' annotations, and
 * finds levels and enumerations by name (clang-plugin/lttng_event_reader.cpp). */
#ifndef WEFT_LTTNG_EVENTS_H_
#define WEFT_LTTNG_EVENTS_H_

#pragma GCC system_header

#include <weft/trace.h>

/* clang-format off */
#define WEFT_UST_NAME_(what, provider, name) WEFT_UST_NAME_NOW_(__weft_ust_##what##_, provider, name)
#define WEFT_UST_NAME_NOW_(start, provider, name) start##provider##___##name
#define WEFT_UST_QUOTE_(name) #name
#define WEFT_UST_IS_ON_(provider, name) WEFT_UST_NAME_(is_on, provider, name)()
#define WEFT_UST_FUNCTION_ WEFT_NO_TRACE __attribute__((__unused__, __always_inline__)) static __inline__

/* Applies `m` to each type and name. A list that is empty or `void` counts as one item. */
#define WEFT_UST_PAIRS_(m, ...) \
  WEFT_JOIN_(WEFT_UST_PAIRS_, WEFT_UST_COUNT_(__VA_ARGS__))(m, __VA_ARGS__)
#define WEFT_UST_COUNT_(...) WEFT_UST_PICK_(__VA_ARGS__, \
  22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define WEFT_UST_PICK_(_1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, _17, \
                       _18, _19, _20, _21, _22, count, ...) count
#define WEFT_UST_PAIRS_1(m, nothing) m##NONE_
#define WEFT_UST_PAIRS_2(m, type, name) m(type, name)
#define WEFT_UST_PAIRS_3(m, type, name, nothing) m(type, name)
#define WEFT_UST_PAIRS_4(m, type, name, ...) m(type, name), WEFT_UST_PAIRS_2(m, __VA_ARGS__)
#define WEFT_UST_PAIRS_6(m, type, name, ...) m(type, name), WEFT_UST_PAIRS_4(m, __VA_ARGS__)
#define WEFT_UST_PAIRS_8(m, type, name, ...) m(type, name), WEFT_UST_PAIRS_6(m, __VA_ARGS__)
#define WEFT_UST_PAIRS_10(m, type, name, ...) m(type, name), WEFT_UST_PAIRS_8(m, __VA_ARGS__)
#define WEFT_UST_PAIRS_12(m, type, name, ...) m(type, name), WEFT_UST_PAIRS_10(m, __VA_ARGS__)
#define WEFT_UST_PAIRS_14(m, type, name, ...) m(type, name), WEFT_UST_PAIRS_12(m, __VA_ARGS__)
#define WEFT_UST_PAIRS_16(m, type, name, ...) m(type, name), WEFT_UST_PAIRS_14(m, __VA_ARGS__)
#define WEFT_UST_PAIRS_18(m, type, name, ...) m(type, name), WEFT_UST_PAIRS_16(m, __VA_ARGS__)
#define WEFT_UST_PAIRS_20(m, type, name, ...) m(type, name), WEFT_UST_PAIRS_18(m, __VA_ARGS__)
#define WEFT_UST_PAIRS_22(m, type, name, ...) m(type, name), WEFT_UST_PAIRS_20(m, __VA_ARGS__)
#define WEFT_UST_PARAMETER_(type, name) type name __attribute__((__unused__))
#define WEFT_UST_PARAMETER_NONE_ void
#define WEFT_UST_ARGUMENT_(type, name) name
#define WEFT_UST_ARGUMENT_NONE_
#define WEFT_UST_PARAMETERS_(...) WEFT_UST_PAIRS_(WEFT_UST_PARAMETER_, __VA_ARGS__)
#define WEFT_UST_ARGUMENTS_(...) WEFT_UST_PAIRS_(WEFT_UST_ARGUMENT_, __VA_ARGS__)

/* Without the plugin, as for clangd or a configure check, arguments are still checked. */
#define WEFT_UST_IDLE_INSTANCE_(class_provider, class_name, provider, name, ...)       \
  WEFT_UST_FUNCTION_ int WEFT_UST_NAME_(is_on, provider, name)(void) { return 0; }     \
  WEFT_UST_FUNCTION_ void WEFT_UST_NAME_(fire, provider, name)(WEFT_UST_PARAMETERS_(__VA_ARGS__)) {}

#ifdef WEFT_ENABLED

/* The first three are abi::FieldStyle's. A style is one token, since it is part of a member's name:
 * a field that is not written may be called the same as one that is. */
#define WEFT_UST_HEX_ 1
#define WEFT_UST_NETWORK_ 2
#define WEFT_UST_NOWRITE_ 4
#define WEFT_UST_TEXT_ 8
#define WEFT_UST_NETWORK_HEX_ 3
#define WEFT_UST_NETWORK_NOWRITE_ 6
#define WEFT_UST_TEXT_NOWRITE_ 12

/* A field is (its members, their values), so that a list of fields can be read for either. Two
 * macros take turns, as one cannot expand into itself. */
#define WEFT_UST_MEMBERS_A_(members, ...) members WEFT_UST_MEMBERS_B_
#define WEFT_UST_MEMBERS_B_(members, ...) members WEFT_UST_MEMBERS_A_
#define WEFT_UST_VALUES_A_(members, ...) , __VA_ARGS__ WEFT_UST_VALUES_B_
#define WEFT_UST_VALUES_B_(members, ...) , __VA_ARGS__ WEFT_UST_VALUES_A_
#define WEFT_UST_MEMBERS_A_END_
#define WEFT_UST_MEMBERS_B_END_
#define WEFT_UST_VALUES_A_END_
#define WEFT_UST_VALUES_B_END_
#define WEFT_UST_END_(...) WEFT_UST_END_NOW_(__VA_ARGS__)
#define WEFT_UST_END_NOW_(...) __VA_ARGS__##END_

#define WEFT_UST_MEMBER_(shape, style, count, labels, name) \
  __weft_field_##style##_##name                             \
      __attribute__((__annotate__(shape " " #name " " labels, style, count)));

#define WEFT_UST_NUMBER_(style, labels, type, name, ...)                 \
  (__typeof__(type) WEFT_UST_MEMBER_("number", style, 0, labels, name), \
   (type)(__VA_ARGS__))
#define WEFT_UST_SWAPPED_(style, type, name, ...) \
  WEFT_UST_NUMBER_(style, "", type, name,         \
      __builtin_bswap64((__UINT64_TYPE__)(type)(__VA_ARGS__)) >> (64 - 8 * sizeof(type)))
#define WEFT_UST_LABELLED_(style, provider, labels, ...) \
  WEFT_UST_NUMBER_(style, #provider "___" #labels, __VA_ARGS__)
#define WEFT_UST_STRING_(style, name, ...)                     \
  (const char* WEFT_UST_MEMBER_("string", style, 0, "", name), \
   __weft_ust_text((const char*)(__VA_ARGS__)))
#define WEFT_UST_ARRAY_(style, type, name, pointer, count)                    \
  (const __typeof__(type)* WEFT_UST_MEMBER_("array", style, count, "", name), \
   (const __typeof__(type)*)(pointer))
#define WEFT_UST_SEQUENCE_(style, type, name, pointer, count_type, count)   \
  (const __typeof__(type)* WEFT_UST_MEMBER_("sequence", style, 0, "", name) \
   __SIZE_TYPE__ __weft_count_##style##_##name;,                            \
   (const __typeof__(type)*)(pointer), (__SIZE_TYPE__)(count_type)(count))

WEFT_UST_FUNCTION_ const char* __weft_ust_text(const char* text) { return text ? text : "(null)"; }

/* The event is made within the expression that computes its fields, while temporaries last. */
#define WEFT_UST_DEFINE_CLASS_(provider, name, fields, ...)                                         \
  struct WEFT_UST_NAME_(record, provider, name) {                                                   \
    char __weft_first;                                                                              \
    WEFT_UST_END_(WEFT_UST_MEMBERS_A_ fields)                                                       \
  };                                                                                                \
  WEFT_UST_FUNCTION_ void WEFT_UST_NAME_(class, provider, name)(WEFT_UST_PARAMETERS_(               \
      __typeof__(void (*)(struct WEFT_UST_NAME_(record, provider, name))), __weft_emit,             \
      __VA_ARGS__)) {                                                                               \
    __weft_emit(__extension__(struct WEFT_UST_NAME_(record, provider, name)){                       \
        0 WEFT_UST_END_(WEFT_UST_VALUES_A_ fields)});                                               \
  }

/* The test and the event must be in one function for the pass to pair them. */
#define WEFT_UST_DEFINE_INSTANCE_(class_provider, class_name, provider, name, ...)                  \
  WEFT_UST_FUNCTION_ int WEFT_UST_NAME_(probe, provider, name)(                                     \
      const struct WEFT_UST_NAME_(record, class_provider, class_name)* __weft_fields) {             \
    if (!__weft_fields) return __weft_enabled(__LINE__);                                            \
    __weft_event(__LINE__, 3, 13, WEFT_UST_QUOTE_(provider), WEFT_UST_QUOTE_(name), __weft_fields); \
    return 0;                                                                                       \
  }                                                                                                 \
  WEFT_UST_FUNCTION_ int WEFT_UST_NAME_(is_on, provider, name)(void) {                              \
    return WEFT_UST_NAME_(probe, provider, name)(0);                                                \
  }                                                                                                 \
  WEFT_UST_FUNCTION_ void WEFT_UST_NAME_(emit, provider, name)(                                     \
      struct WEFT_UST_NAME_(record, class_provider, class_name) __weft_fields) {                    \
    WEFT_UST_NAME_(probe, provider, name)(&__weft_fields);                                          \
  }                                                                                                 \
  WEFT_UST_FUNCTION_ void WEFT_UST_NAME_(fire, provider, name)(WEFT_UST_PARAMETERS_(__VA_ARGS__)) { \
    WEFT_UST_NAME_(class, class_provider, class_name)(                                              \
        WEFT_UST_ARGUMENTS_(int, WEFT_UST_NAME_(emit, provider, name), __VA_ARGS__));               \
  }

#define WEFT_UST_DEFINE_LEVEL_(provider, name, number) \
  enum { WEFT_UST_NAME_(level, provider, name) = (number) };

struct __weft_ust_label {
  const char* text;
  int follows; /* Its value is the one after the last label's. */
  __UINT64_TYPE__ first, last;
};
#define WEFT_UST_LABEL_(text, first, last) \
  ({text, 0, (__UINT64_TYPE__)(first), (__UINT64_TYPE__)(last)})
#define WEFT_UST_NEXT_LABEL_(text) ({text, 1, 0, 0})
#define WEFT_UST_LABELS_A_(...) , __VA_ARGS__ WEFT_UST_LABELS_B_
#define WEFT_UST_LABELS_B_(...) , __VA_ARGS__ WEFT_UST_LABELS_A_
#define WEFT_UST_LABELS_A_END_
#define WEFT_UST_LABELS_B_END_
#define WEFT_UST_DEFINE_ENUM_(provider, name, values)                          \
  __attribute__((__unused__)) static const struct __weft_ust_label             \
      WEFT_UST_NAME_(labels, provider, name)[] = {                             \
          {"", 0, 0, 0} WEFT_UST_END_(WEFT_UST_LABELS_A_ values)};

/* With WEFT_LTTNG_UST_OUT_OF_LINE, only the provider's own file compiles the fields. Others call it,
 * if it is there. */
#ifdef __cplusplus
#define WEFT_UST_SHARED_ extern "C" WEFT_NO_TRACE __attribute__((__visibility__("default")))
#else
#define WEFT_UST_SHARED_ WEFT_NO_TRACE __attribute__((__visibility__("default")))
#endif
#if defined(LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE) || defined(TRACEPOINT_PROBE_DYNAMIC_LINKAGE)
#define WEFT_UST_LINKAGE_ __attribute__((__weak__))
#else
#define WEFT_UST_LINKAGE_
#endif
#define WEFT_UST_DECLARE_SHARED_(linkage, provider, name, ...)                                      \
  WEFT_UST_SHARED_ linkage int WEFT_UST_NAME_(shared_is_on, provider, name)(void);                  \
  WEFT_UST_SHARED_ linkage void WEFT_UST_NAME_(shared_fire, provider, name)(                        \
      WEFT_UST_PARAMETERS_(__VA_ARGS__));
#define WEFT_UST_EXPORTED_INSTANCE_(class_provider, class_name, provider, name, ...)                \
  WEFT_UST_DEFINE_INSTANCE_(class_provider, class_name, provider, name, __VA_ARGS__)                \
  WEFT_UST_DECLARE_SHARED_(__attribute__((__weak__)), provider, name, __VA_ARGS__)                  \
  int WEFT_UST_NAME_(shared_is_on, provider, name)(void) { return WEFT_UST_IS_ON_(provider, name); } \
  void WEFT_UST_NAME_(shared_fire, provider, name)(WEFT_UST_PARAMETERS_(__VA_ARGS__)) {             \
    WEFT_UST_NAME_(fire, provider, name)(WEFT_UST_ARGUMENTS_(__VA_ARGS__));                         \
  }
#define WEFT_UST_IMPORTED_INSTANCE_(class_provider, class_name, provider, name, ...)                \
  WEFT_UST_DECLARE_SHARED_(WEFT_UST_LINKAGE_, provider, name, __VA_ARGS__)                          \
  WEFT_UST_FUNCTION_ int WEFT_UST_NAME_(is_on, provider, name)(void) {                              \
    int (*__weft_is_on)(void) = WEFT_UST_NAME_(shared_is_on, provider, name);                       \
    return __weft_is_on && __weft_is_on();                                                          \
  }                                                                                                 \
  WEFT_UST_FUNCTION_ void WEFT_UST_NAME_(fire, provider, name)(WEFT_UST_PARAMETERS_(__VA_ARGS__)) { \
    if (WEFT_UST_IS_ON_(provider, name))                                                            \
      WEFT_UST_NAME_(shared_fire, provider, name)(WEFT_UST_ARGUMENTS_(__VA_ARGS__));                \
  }
/* clang-format on */

#endif /* WEFT_ENABLED */

#endif /* WEFT_LTTNG_EVENTS_H_ */
