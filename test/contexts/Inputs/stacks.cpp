// stacks HABIT: reaches one event by many ways. A line that a stack must show has a label.
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <ucontext.h>
#include <weft/trace.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#define APART [[gnu::noinline]]

volatile int sink;

APART int leaf(int n) {
  WEFT_TRACE(test, here, n, WEFT_FIELD(text, "marked"));  // at leaf
  return sink;
}

namespace shop {

struct Store {
  [[gnu::always_inline]] int Find(int n) {
    return sink = leaf(n);  // at shop::Store::Find
  }
};

template <typename T>
APART T Serve(T n) {
  alignas(64) volatile char aligned[64] = {};
  volatile char* sized = static_cast<char*>(alloca(sink + 100));
  sized[0] = aligned[n];
  return Store().Find(n) + sized[0];  // at shop::Serve<int>
}

}  // namespace shop

APART int descend(int depth) {
  char room[1000];
  asm volatile("" : "=m"(room) : "r"(room));
  return (depth > 0 ? descend(depth - 1) : leaf(0)) + room[0];
}

APART int compare(const void*, const void*) { return sink = leaf(0); }
APART void on_signal(int) { sink = leaf(0); }
APART void on_fiber() { sink = leaf(0); }
APART void* on_thread(void*) { return sink = leaf(0), nullptr; }

int main(int, char** argv) {
  const auto is = [argv](const char* habit) { return std::strcmp(argv[1], habit) == 0; };
  if (is("plain")) sink = shop::Serve(1);  // at main
  if (is("deep")) sink = descend(100);
  if (is("often")) {
    for (int i = 0; i < 3000; ++i) sink = descend(i % 8);
  }
  if (int pair[2] = {}; is("sort")) std::qsort(pair, 2, sizeof(int), compare);
  if (is("signal")) std::signal(SIGUSR1, on_signal), std::raise(SIGUSR1);
  if (is("library")) {
    void* call_back = dlsym(dlopen("./plain.so", RTLD_NOW), "call_back");
    sink = reinterpret_cast<int (*)(int (*)(int), int)>(call_back)(leaf, 0);
  }
  if (is("thread")) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    pthread_t thread;
    pthread_create(&thread, &attributes, on_thread, nullptr);
    pthread_join(thread, nullptr);
  }
  if (is("fiber")) {
    static ucontext_t fiber, back;
    getcontext(&fiber);
    fiber.uc_stack = {.ss_sp = std::aligned_alloc(4096, 65536), .ss_size = 65536};
    fiber.uc_link = &back;
    makecontext(&fiber, on_fiber, 0);
    swapcontext(&back, &fiber);
  }
}
