// Counts and times agree with a computation from babeltrace2's output.
// RUN: rm -rf %t.trace && weft-c++ -O0 -pthread -fplugin-arg-weft-calls=none %s -o %t
// RUN: tracectl record -o %t.trace -- %t
// RUN: %python %S/Inputs/agree_with_babeltrace.py %t.trace | FileCheck %s
// CHECK: {{[0-9]+}} events and 5 functions agree

#include <pthread.h>

int Check(int n) {
  if (n % 7 == 0) throw n;
  return n;
}

int Fib(int n) { return n < 2 ? n : Fib(n - 1) + Fib(n - 2); }

int Serve(int request) { return Fib(request % 9) + Check(request); }

void* Work(void*) {
  for (int request = 0; request < 200; ++request) {
    try {
      Serve(request);
    } catch (int) {
      Fib(2);
    }
  }
  return nullptr;
}

int main() {
  pthread_t threads[4];
  for (pthread_t& thread : threads) pthread_create(&thread, nullptr, Work, nullptr);
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
}
