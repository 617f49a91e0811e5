/* Weft's events are safe in signal handlers without preparation. */
#ifndef WEFT_LTTNG_UST_THREAD_H_
#define WEFT_LTTNG_UST_THREAD_H_

#define lttng_ust_init_thread() ((void)0)

#endif /* WEFT_LTTNG_UST_THREAD_H_ */
