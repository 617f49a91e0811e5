/* A program turns the names from before 2.13 off by setting this version to 1. */
#ifndef WEFT_LTTNG_UST_API_COMPAT_H_
#define WEFT_LTTNG_UST_API_COMPAT_H_

#ifndef LTTNG_UST_COMPAT_API_VERSION
#define LTTNG_UST_COMPAT_API_VERSION 0
#endif
#define LTTNG_UST_COMPAT_API(version) ((version) >= LTTNG_UST_COMPAT_API_VERSION)

#endif /* WEFT_LTTNG_UST_API_COMPAT_H_ */
