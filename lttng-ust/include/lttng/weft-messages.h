/* What <lttng/tracef.h> and <lttng/tracelog.h> share. Include those, not this. */
#ifndef WEFT_LTTNG_MESSAGES_H_
#define WEFT_LTTNG_MESSAGES_H_

#pragma GCC system_header

#include <errno.h>
#include <lttng/tracepoint.h>
#include <stdarg.h>

/* clang-format off */
#define WEFT_UST_MESSAGE_ARGUMENTS_ \
  int, line, const char*, file, const char*, func, const char*, msg, unsigned, length
#ifdef WEFT_ENABLED
#define WEFT_UST_MESSAGE_CLASS_(provider, fields)                                            \
  WEFT_UST_DEFINE_CLASS_(provider, message,                                                  \
      fields lttng_ust_field_sequence_text(char, msg, msg, unsigned, length),                \
      WEFT_UST_MESSAGE_ARGUMENTS_)
#define WEFT_UST_MESSAGE_EVENT_(provider, name, level)                                       \
  WEFT_UST_DEFINE_INSTANCE_(provider, message, provider, name, WEFT_UST_MESSAGE_ARGUMENTS_)  \
  WEFT_UST_DEFINE_LEVEL_(provider, name, level)
#else
#define WEFT_UST_MESSAGE_CLASS_(provider, fields)
#define WEFT_UST_MESSAGE_EVENT_(provider, name, level) \
  WEFT_UST_IDLE_INSTANCE_(provider, message, provider, name, WEFT_UST_MESSAGE_ARGUMENTS_)
#endif
/* clang-format on */

typedef void (*__weft_ust_sender)(int, const char*, const char*, const char*, unsigned);

/* Only a long message takes memory from malloc(). Without any, its start is sent. */
WEFT_NO_TRACE __attribute__((__unused__, __format__(__printf__, 5, 0))) static __inline__ void
__weft_ust_vprintf(__weft_ust_sender send_event, int line, const char* file, const char* function,
                   const char* format, va_list arguments) {
  const int saved_errno = errno;
  char start[512];
  char* whole = 0;
  int length;
  va_list copy;
  __builtin_va_copy(copy, arguments);
  length = __builtin_vsnprintf(start, sizeof start, format, copy);
  va_end(copy);
  if (length < 0) length = 0;
  if (length >= (int)sizeof start) whole = (char*)malloc((size_t)length + 1);
  if (whole) {
    errno = saved_errno; /* For %m. */
    __builtin_va_copy(copy, arguments);
    __builtin_vsnprintf(whole, (size_t)length + 1, format, copy);
    va_end(copy);
  } else if (length >= (int)sizeof start) {
    length = sizeof start - 1;
    memcpy(start + length - 3, "...", 3);
  }
  send_event(line, file, function, whole ? whole : start, (unsigned)length);
  if (whole) free(whole);
  errno = saved_errno;
}

WEFT_NO_TRACE __attribute__((__unused__, __format__(__printf__, 5, 6))) static __inline__ void
__weft_ust_printf(__weft_ust_sender send_event, int line, const char* file, const char* function,
                  const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  __weft_ust_vprintf(send_event, line, file, function, format, arguments);
  va_end(arguments);
}

#endif /* WEFT_LTTNG_MESSAGES_H_ */
