// A coroutine's events carry its frame from thread to thread.
// RUN: %cxx -O0 -g %s -o %t && %capture -e 'Run*' -e job:* -- %t && %events | FileCheck %s
// RUN: %cxx -O2 -g %s -o %t && %capture -e 'Run*' -e job:* -- %t && %events | FileCheck %s
// Symmetric transfer takes no stack, with probes on or off.
// RUN: ulimit -s 256 && %t deep && %capture -- %t deep
// RUN: %cxx -O0 %s -o %t '-fplugin-arg-weft-include=Task::*' && %t deep && %capture -- %t deep

#include <weft/trace.h>

#include <coroutine>
#include <thread>

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { throw; }
  };
  struct Again : std::suspend_always {
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> self) { return self; }
  };
  std::coroutine_handle<> handle;
};

Task Run(int id, const char* name) {
  WEFT_SCOPE(job, body, id);
  co_await std::suspend_never{};
  co_await std::suspend_always{};
  WEFT_TRACE(job, resumed, name);
  if (id == 3) throw int{id};
}

Task Spin(int turns) {
  for (int i = 0; i < turns; ++i) co_await Task::Again{};
}

// NOLINTNEXTLINE(bugprone-exception-escape): only the one that is caught is thrown.
int main(int argc, char** /*argv*/) {
  if (argc > 1) return Spin(20000).handle.done() ? 0 : 1;

  const Task moved = Run(1, "moved");
  std::thread([&] { moved.handle.resume(); }).join();
  moved.handle.destroy();
  // CHECK:      [[PID:[0-9]+]]/[[PID]] app:Run:entry coroutine=[[FRAME:0x[0-9a-f]+]], id=1, name="moved"
  // CHECK-NEXT: job:body:entry id=1
  // CHECK-NEXT: [[PID]]/[[PID]] app:Run:suspend coroutine=[[FRAME]]
  // CHECK-NOT:  [[PID]]/[[PID]]
  // CHECK-NEXT: app:Run:resume coroutine=[[FRAME]]
  // CHECK-NEXT: job:resumed name="moved"
  // CHECK-NEXT: job:body:return
  // CHECK-NEXT: app:Run:return coroutine=[[FRAME]]

  Run(2, "abandoned").handle.destroy();
  // CHECK-NEXT: app:Run:entry coroutine=[[FRAME:0x[0-9a-f]+]], id=2
  // CHECK-NEXT: job:body:entry id=2
  // CHECK-NEXT: app:Run:suspend coroutine=[[FRAME]]
  // CHECK-DAG:  job:body:return
  // CHECK-DAG:  app:Run:unwind coroutine=[[FRAME]]

  const Task thrower = Run(3, "thrower");
  try {
    thrower.handle.resume();
  } catch (int) {
    thrower.handle.destroy();
    return 0;
  }
  // CHECK:      job:resumed name="thrower"
  // CHECK-NEXT: job:body:unwind
  // CHECK-NEXT: app:Run:unwind
  // CHECK-NOT:  app:Run
  return 1;
}
