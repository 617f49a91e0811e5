// Each by_ function ends by jumping to one that takes its time. Build it with -O2.
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noipa))

APART static int nap(int micros) { return usleep(micros) + 1; }
APART static int relay(int micros) { return nap(micros + 1); }
APART static int doze(int micros) { return usleep(micros) + 2; }
int (*volatile pointer)(int) = doze;

APART int by_name(int micros) { return relay(micros); }
APART int by_name_too(int micros) { return nap(micros); }
APART int by_pointer(int micros) { return pointer(micros); }

int main(int argc, char** argv) {
  int (*const functions[])(int) = {by_name, by_name_too, by_pointer};
  return argc != 3 || functions[atoi(argv[1])](atoi(argv[2])) == 0;
}
