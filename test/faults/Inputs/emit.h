/* Events that can be checked one by one, and a ledger of them that outlives its process. */
#ifndef EMIT_H_
#define EMIT_H_

#include <stdint.h>

enum { kWriters = 1 << 14, kTimes = 1 << 20 };

/* ledger.py reads this. A writer is one thread, or one signal handler. */
struct Ledger {
  volatile uint64_t finished[kWriters];
  volatile uint64_t times[kTimes]; /* Just after each event of writer 0. */
};

/* Emits the writer's next event. In turn, they take each path through the runtime. */
void emit(struct Ledger* ledger, unsigned writer);

#endif
