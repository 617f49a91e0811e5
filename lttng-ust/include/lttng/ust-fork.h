/* Weft's runtime follows fork() by itself, and has no threads to tell of a change of user. */
#ifndef WEFT_LTTNG_UST_FORK_H_
#define WEFT_LTTNG_UST_FORK_H_

#include <signal.h>

#define lttng_ust_before_fork(signals) ((void)(signals))
#define lttng_ust_after_fork_parent(signals) ((void)(signals))
#define lttng_ust_after_fork_child(signals) ((void)(signals))
#define lttng_ust_after_setns() ((void)0)
#define lttng_ust_after_unshare() ((void)0)
#define lttng_ust_after_setuid() ((void)0)
#define lttng_ust_after_setgid() ((void)0)
#define lttng_ust_after_seteuid() ((void)0)
#define lttng_ust_after_setegid() ((void)0)
#define lttng_ust_after_setreuid() ((void)0)
#define lttng_ust_after_setregid() ((void)0)
#define lttng_ust_after_setresuid() ((void)0)
#define lttng_ust_after_setresgid() ((void)0)

#endif /* WEFT_LTTNG_UST_FORK_H_ */
