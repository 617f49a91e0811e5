// Code that does not keep to the usual shape or convention.
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

__attribute__((section(".probes"))) volatile unsigned short odd_inside_semaphore;
volatile long total;

KEPT __attribute__((ms_abi)) void windows(int a, long b, char c, const char* d, long e) {
  total = a + b + c + d[0] + e;
}

// Its first instruction may be the probe's NOP, and its last but one is.
KEPT void marked(long n) {
  STAP_PROBE1(odd, inside, n);
  total = n;
  STAP_PROBE1(odd, inside, n);
}

KEPT __attribute__((cold)) void complain(void) { total = 40; }

// Only the table leads to the cold case.
KEPT long choose(long n) {
  // clang-format off
  switch (n) {
    case 0: return total + 3;
    case 1: return total * 7;
    case 2: return total ^ 99;
    case 3: complain(); return total + 2;
    case 4: return total - 11;
    case 5: return total / 3;
    default: __builtin_unreachable();
  }
  // clang-format on
}

// Nothing says that the inner one is packed, so the outer one seems to be.
struct __attribute__((packed)) Inner {
  __int128 wide;
};
struct Outer {
  char first;
  struct Inner inner;
  __int128 last;
};
struct OddSize {
  long words[3];
};
KEPT void padded(struct OddSize before, struct Outer outer) {
  total = before.words[0] + outer.first + (long)outer.last;
}

// Clang's callers leave the first out, and pass the second in its place.
__attribute__((noinline)) static void shortened(long unused, long n) { total = n; }

int main(int count, char** words) {
  windows(count, 2, 'c', "d", 5);
  padded((struct OddSize){{1, 2, 3}}, (struct Outer){4, {5}, 6});
  marked(count + 5);
  total = choose(count + 2);
  shortened((long)words, count + 6);
  shortened(total, count + 7);
}
