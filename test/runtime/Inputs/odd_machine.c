/* odd_machine HABIT: emits 1,000 events. */
#define _GNU_SOURCE
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <weft/trace.h>

enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };

int main(int argc, char** argv) {
  /* From here on, no code can be written and no data can become code, even after exec. */
  if (argc == 2 && strcmp(argv[1], "no-writable-code") == 0) {
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) != 0) return 77;
    execl(argv[0], argv[0], NULL);
  }
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int n = 0, cpu = 0; n < 1000; ++n) {
    if (n % 100 == 0) {
      do {
        cpu = (cpu + 1) % CPU_SETSIZE;
      } while (!CPU_ISSET(cpu, &allowed));
      cpu_set_t one;
      CPU_ZERO(&one);
      CPU_SET(cpu, &one);
      sched_setaffinity(0, sizeof one, &one);
    }
    WEFT_TRACE(test, step, n, cpu);
  }
  return 0;
}
