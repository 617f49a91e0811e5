// A probe changes no register that the program can see, on any path through the runtime: a
// thread's first event, an ordinary one, a full sub-buffer, and a read by system call.
// RUN: %cc -O2 %if aarch64 %{-march=armv8-a+sve -msve-vector-bits=512%} %else %{-march=native%} %s -o %t && %t
// RUN: %capture --buffer-size 1M -- %t && tracectl report %t.trace --json -e pass | FileCheck %s
// RUN: env GLIBC_TUNABLES=glibc.pthread.rseq=0 %capture -- %t
// RUN: tracectl report %t.trace --json -e pass | FileCheck %s
// CHECK: "calls":40000,

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <weft/trace.h>

#if defined(__AVX512F__) || __ARM_FEATURE_SVE_BITS == 512
#define WIDTH 64
#elif defined(__AVX__)
#define WIDTH 32
#else
#define WIDTH 16
#endif
typedef long vector __attribute__((vector_size(WIDTH)));
#define EACH(m) m(0) m(1) m(2) m(3) m(4) m(5) m(6) m(7) m(8) m(9) m(10) m(11) m(12) m(13)

static volatile vector vectors[14];
static volatile long words[14];
static volatile long double reals[2] = {1.1L, 2.2L};

// Inlined, so that its probes sit among its caller's live values.
WEFT_FUNCTION static inline __attribute__((always_inline)) void pass(const char* text) {}

WEFT_NO_TRACE static void* run(void* text) {
  for (int turn = 0; turn < 20000; ++turn) {
#define LOAD(i)                   \
  const vector v##i = vectors[i]; \
  const long w##i = words[i];
    EACH(LOAD)
    const long double a = reals[0], b = reals[1];
    *(volatile int*)&errno = turn;
    pass(turn % 2 != 0 ? text : (const char*)8);
    long changed = a != reals[0] || b != reals[1] || *(volatile int*)&errno != turn;
#define COMPARE(i) changed |= __builtin_reduce_or(v##i ^ vectors[i]) | (w##i ^ words[i]);
    EACH(COMPARE)
    if (changed != 0) return text;
  }
  return NULL;
}

int main(void) {
  for (int i = 0; i < 14; ++i) {
    vectors[i] = (vector){0} - 1000 * i - 1;
    words[i] = -i - 1;
  }
  char* text = strdup("text on the heap, long enough for a copy to want vector registers");
  pthread_t thread;
  void* failed = NULL;
  pthread_create(&thread, NULL, run, text);
  pthread_join(thread, &failed);
  return failed != NULL || run(text) != NULL;
}
