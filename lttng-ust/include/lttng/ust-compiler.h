/* The mark for a function that must have no probes. */
#ifndef WEFT_LTTNG_UST_COMPILER_H_
#define WEFT_LTTNG_UST_COMPILER_H_

#define lttng_ust_notrace __attribute__((__no_instrument_function__))

#endif /* WEFT_LTTNG_UST_COMPILER_H_ */
