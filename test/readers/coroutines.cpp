// RUN: rm -rf %t.trace && weft-c++ -std=c++20 -O2 -pthread %s -o %t
// RUN: tracectl record -o %t.trace -- %t
// RUN: tracectl tree %t.trace -e Job -e Step -e Worker | FileCheck %s
// CHECK:      thread
// CHECK:      Job({{.*}}id=1)  [suspended]
// CHECK-NEXT: └─ Step(n=1) = 1
// CHECK-NEXT: Job({{.*}}id=2)  [suspended]
// CHECK-NEXT: └─ Step(n=2) = 2
// CHECK-NEXT: Job({{.*}}id=2)  [resumed, destroyed]
// CHECK:      thread
// CHECK-NEXT: Worker(
// CHECK-NEXT: └─ Job({{.*}}id=1){{.*}}[resumed]
// CHECK-NEXT:    └─ Step(n=11) = 11
// RUN: tracectl report %t.trace -e Job --json | FileCheck %s --check-prefix=REPORT
// REPORT: "calls":2,"throws":0

#include <pthread.h>

#include <coroutine>

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

volatile int sink;

[[gnu::noinline]] int Step(int n) { return sink = n, n; }

[[gnu::noinline]] Task Job(int id) {
  Step(id);
  co_await std::suspend_always();
  Step(id + 10);
}

void* Worker(void* address) {
  std::coroutine_handle<>::from_address(address).resume();
  return nullptr;
}

int main() {
  const Task moved = Job(1);
  Job(2).handle.destroy();
  pthread_t thread;
  pthread_create(&thread, nullptr, Worker, moved.handle.address());
  pthread_join(thread, nullptr);
}
