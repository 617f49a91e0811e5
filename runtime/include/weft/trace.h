/* Hand-written events and marks for Weft, in C and C++. docs/events.md is the manual.
 *
 *   WEFT_TRACE(net, rx, fd, len, WEFT_ARRAY(payload, buf, len), WEFT_FIELD(port, ntohs(p)));
 *   WEFT_SCOPE(db, commit, txn_id);
 *   WEFT_LOG(WEFT_INFO, "retry %d of %s", n, host);
 *
 * Arguments are evaluated only while their event is on. Without Weft's compiler plugin, all of
 * this compiles to nothing and needs no library. */
#ifndef WEFT_TRACE_H_
#define WEFT_TRACE_H_

#pragma GCC system_header

/* Log levels, numbered as in LTTng. */
#define WEFT_EMERG 0
#define WEFT_ALERT 1
#define WEFT_CRIT 2
#define WEFT_ERR 3
#define WEFT_ERROR 3
#define WEFT_WARNING 4
#define WEFT_WARN 4
#define WEFT_NOTICE 5
#define WEFT_INFO 6
#define WEFT_DEBUG 14

/* Defined when the plugin is loaded. */
#if defined(__has_attribute)
#if __has_attribute(weft_plugin_1)
#define WEFT_ENABLED 1
#endif
#endif

/* WEFT_TRACE(provider, name, field...) is the event provider:name, with up to 24 fields. */
#define WEFT_TRACE(provider, ...) WEFT_EVENT_(13, #provider, #__VA_ARGS__, __VA_ARGS__)

/* WEFT_TRACE_LEVEL(level, provider, name, field...) is the same with a log level. */
#define WEFT_TRACE_LEVEL(level, provider, ...) \
  WEFT_EVENT_(level, #provider, #__VA_ARGS__, __VA_ARGS__)

/* WEFT_SCOPE(provider, name, field...) is provider:name:entry here, and provider:name:return at the
 * end of the block. */
#define WEFT_SCOPE(provider, ...) WEFT_SCOPE_(#provider, #__VA_ARGS__, __VA_ARGS__)

/* WEFT_LOG(level, format, argument...) stores the arguments; readers apply the format. */
#define WEFT_LOG(level, ...) WEFT_LOG_(level, __VA_ARGS__)

/* WEFT_FIELD(name, value) is a field with a name of your choice. */
#define WEFT_FIELD(name, ...) ((void)"weft.field " #name, (__VA_ARGS__))

/* WEFT_ARRAY(name, pointer, count) is a field of `count` elements. */
#define WEFT_ARRAY(name, pointer, count) ((void)"weft.array " #name, WEFT_ELEMENTS_(pointer, count))

#ifdef WEFT_ENABLED

/* On a function: always probed, inlined or not. */
#define WEFT_FUNCTION __attribute__((__annotate__("weft.function")))
/* On a function: never probed. */
#define WEFT_NO_TRACE __attribute__((__annotate__("weft.no_trace")))
/* On a parameter, variable, member or type: its value is left out of events. */
#define WEFT_SECRET __attribute__((__annotate__("weft.secret")))

#ifdef __cplusplus
extern "C" {
#endif

/* Lets `tracectl record -p` find this process again after it has closed all its descriptors.
 * Returns 0 or an error number: EBUSY while it is being recorded, EPERM in a seccomp sandbox. */
int weft_reopen(void);

/* The rest is not for users. The plugin replaces each call to these. */
int __weft_enabled(int id) __attribute__((__nothrow__));
void __weft_event(int id, int kind, int level, const char* provider, const char* text, ...)
    __attribute__((__nothrow__));
void __weft_scope_begin(int id, void* scope) __attribute__((__nothrow__));
void __weft_scope_end(void* scope) __attribute__((__nothrow__));
int __weft_check_format(const char* format, ...) __attribute__((__format__(__printf__, 1, 2)));

struct __weft_array {
  const volatile void* data;
  __PTRDIFF_TYPE__ count;
};

#ifdef __cplusplus
}

extern "C++" {
template <bool>
struct __weft_address_if {};
template <>
struct __weft_address_if<true> {
  typedef const volatile void* type;
};
template <typename T>
struct __weft_copy {
  mutable T value;
};

/* A scalar is copied, so that naming a constant does not need its definition. */
template <typename T>
WEFT_NO_TRACE __attribute__((__always_inline__, __nodebug__)) inline
    typename __weft_address_if<__is_scalar(T)>::type
    __weft_address(T value, const __weft_copy<T>& copy = __weft_copy<T>()) {
  copy.value = value;
  return __builtin_addressof(copy.value);
}
template <typename T>
WEFT_NO_TRACE __attribute__((__always_inline__, __nodebug__)) inline
    typename __weft_address_if<!__is_scalar(T) && !__is_array(T) && !__is_function(T)>::type
    __weft_address(const T& value) {
  return __builtin_addressof(value);
}
WEFT_NO_TRACE __attribute__((__always_inline__, __nodebug__)) inline __weft_array __weft_elements(
    const volatile void* data, __PTRDIFF_TYPE__ count) {
  __weft_array array = {data, count};
  return array;
}
}

#define WEFT_ADDRESS_(field) , ::__weft_address(field)
#define WEFT_ELEMENTS_(pointer, count) ::__weft_elements(pointer, count)
#define WEFT_IS_ON_(id) (!__builtin_is_constant_evaluated() && __weft_enabled(id))
#else
#define WEFT_ADDRESS_(field) \
  , __extension__(__typeof__((void)0, (field))[1]) { field }
#define WEFT_ELEMENTS_(pointer, count) (__extension__(struct __weft_array){pointer, count})
#define WEFT_IS_ON_(id) __weft_enabled(id)
#endif

#define WEFT_EMIT_(id, kind, level, provider, text, ...)                                      \
  (__builtin_expect(WEFT_IS_ON_(id), 0)                                                       \
       ? __weft_event(id, kind, level, provider, text WEFT_EACH_(WEFT_ADDRESS_, __VA_ARGS__)) \
       : (void)0)

/* clang-format off */
#if __has_warning("-Wc2y-extensions")
#define WEFT_COUNTER_ON_ \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"")
#define WEFT_COUNTER_OFF_ _Pragma("clang diagnostic pop")
#else
#define WEFT_COUNTER_ON_
#define WEFT_COUNTER_OFF_
#endif

#define WEFT_NUMBERED_(...) \
  WEFT_COUNTER_ON_ WEFT_EMIT_(__COUNTER__, __VA_ARGS__); WEFT_COUNTER_OFF_

#define WEFT_EVENT_(level, provider, text, ...) \
  do { WEFT_NUMBERED_(0, level, provider, text, __VA_ARGS__) } while (0)

#define WEFT_SCOPE_(provider, text, ...) \
  WEFT_COUNTER_ON_ WEFT_SCOPE_AS_(__COUNTER__, provider, text, __VA_ARGS__) WEFT_COUNTER_OFF_
/* clang-format on */
#define WEFT_SCOPE_AS_(id, provider, text, ...)                                                   \
  char WEFT_JOIN_(__weft_scope_, id) __attribute__((__cleanup__(__weft_scope_end), __unused__)) = \
      (__weft_scope_begin(id, &WEFT_JOIN_(__weft_scope_, id)),                                    \
       WEFT_EMIT_(id, 1, 13, provider, text, __VA_ARGS__), 0)

/* clang-format off */
#define WEFT_LOG_(level, ...)                                                      \
  do {                                                                             \
    _Pragma("clang diagnostic push")                                               \
    _Pragma("clang diagnostic error \"-Wformat\"")                                 \
    if (0) __weft_check_format(__VA_ARGS__);                                       \
    _Pragma("clang diagnostic pop")                                                \
    WEFT_NUMBERED_(2, level, "", WEFT_FIRST_(__VA_ARGS__, 0), __VA_ARGS__) \
  } while (0)
/* clang-format on */

#else /* Without the plugin, arguments are still checked and count as used. */

#define WEFT_FUNCTION
#define WEFT_NO_TRACE
#define WEFT_SECRET

static __inline__ int weft_reopen(void) { return 0; }

#define WEFT_USE_(field) (void)(field);
#define WEFT_ELEMENTS_(pointer, count) ((void)(pointer), (count))
#define WEFT_EVENT_(level, provider, text, ...) \
  do {                                          \
    if (0) {                                    \
      (void)(level);                            \
      WEFT_EACH_(WEFT_USE_, __VA_ARGS__)        \
    }                                           \
  } while (0)
#define WEFT_SCOPE_(provider, text, ...) WEFT_EVENT_(0, provider, text, __VA_ARGS__)
#define WEFT_LOG_(level, ...)        \
  do {                               \
    if (0) {                         \
      (void)(level);                 \
      __builtin_printf(__VA_ARGS__); \
    }                                \
  } while (0)

#endif

#define WEFT_JOIN_(a, b) WEFT_JOIN_NOW_(a, b)
#define WEFT_JOIN_NOW_(a, b) a##b
#define WEFT_FIRST_(first, ...) first

/* Applies `m` to each argument but the first. */
#define WEFT_EACH_(m, ...) WEFT_JOIN_(WEFT_EACH_, WEFT_COUNT_(__VA_ARGS__))(m, __VA_ARGS__)
#define WEFT_COUNT_(...)                                                                        \
  WEFT_PICK_(__VA_ARGS__, TAKES_AT_MOST_24_FIELDS, TAKES_AT_MOST_24_FIELDS, 24, 23, 22, 21, 20, \
             19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0)
#define WEFT_PICK_(_0, _1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, _17, \
                   _18, _19, _20, _21, _22, _23, _24, _25, _26, count, ...)                        \
  count
#define WEFT_EACH_0(m, skipped)
#define WEFT_EACH_1(m, skipped, a) m(a)
#define WEFT_EACH_2(m, skipped, a, ...) m(a) WEFT_EACH_1(m, 0, __VA_ARGS__)
#define WEFT_EACH_3(m, skipped, a, ...) m(a) WEFT_EACH_2(m, 0, __VA_ARGS__)
#define WEFT_EACH_4(m, skipped, a, ...) m(a) WEFT_EACH_3(m, 0, __VA_ARGS__)
#define WEFT_EACH_5(m, skipped, a, ...) m(a) WEFT_EACH_4(m, 0, __VA_ARGS__)
#define WEFT_EACH_6(m, skipped, a, ...) m(a) WEFT_EACH_5(m, 0, __VA_ARGS__)
#define WEFT_EACH_7(m, skipped, a, ...) m(a) WEFT_EACH_6(m, 0, __VA_ARGS__)
#define WEFT_EACH_8(m, skipped, a, ...) m(a) WEFT_EACH_7(m, 0, __VA_ARGS__)
#define WEFT_EACH_9(m, skipped, a, ...) m(a) WEFT_EACH_8(m, 0, __VA_ARGS__)
#define WEFT_EACH_10(m, skipped, a, ...) m(a) WEFT_EACH_9(m, 0, __VA_ARGS__)
#define WEFT_EACH_11(m, skipped, a, ...) m(a) WEFT_EACH_10(m, 0, __VA_ARGS__)
#define WEFT_EACH_12(m, skipped, a, ...) m(a) WEFT_EACH_11(m, 0, __VA_ARGS__)
#define WEFT_EACH_13(m, skipped, a, ...) m(a) WEFT_EACH_12(m, 0, __VA_ARGS__)
#define WEFT_EACH_14(m, skipped, a, ...) m(a) WEFT_EACH_13(m, 0, __VA_ARGS__)
#define WEFT_EACH_15(m, skipped, a, ...) m(a) WEFT_EACH_14(m, 0, __VA_ARGS__)
#define WEFT_EACH_16(m, skipped, a, ...) m(a) WEFT_EACH_15(m, 0, __VA_ARGS__)
#define WEFT_EACH_17(m, skipped, a, ...) m(a) WEFT_EACH_16(m, 0, __VA_ARGS__)
#define WEFT_EACH_18(m, skipped, a, ...) m(a) WEFT_EACH_17(m, 0, __VA_ARGS__)
#define WEFT_EACH_19(m, skipped, a, ...) m(a) WEFT_EACH_18(m, 0, __VA_ARGS__)
#define WEFT_EACH_20(m, skipped, a, ...) m(a) WEFT_EACH_19(m, 0, __VA_ARGS__)
#define WEFT_EACH_21(m, skipped, a, ...) m(a) WEFT_EACH_20(m, 0, __VA_ARGS__)
#define WEFT_EACH_22(m, skipped, a, ...) m(a) WEFT_EACH_21(m, 0, __VA_ARGS__)
#define WEFT_EACH_23(m, skipped, a, ...) m(a) WEFT_EACH_22(m, 0, __VA_ARGS__)
#define WEFT_EACH_24(m, skipped, a, ...) m(a) WEFT_EACH_23(m, 0, __VA_ARGS__)

#endif /* WEFT_TRACE_H_ */
