// calls HABIT: makes calls that end in every way. Each returns its `n`.
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>
#include <weft/trace.h>

#include <coroutine>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#define PROBED [[gnu::noinline]] WEFT_FUNCTION

volatile int sink;
std::jmp_buf jump;

PROBED int recurse(int n) {
  if (n > 0) sink = recurse(n - 1);
  return n;
}

PROBED int thrower(int n) {
  if (n % 2 == 0) throw n;
  return n;
}

PROBED int jumper(int n) {
  if (n % 2 == 0) std::longjmp(jump, 1);
  return n;
}

[[gnu::noinline]] int plain(int other) { return sink = other; }
[[gnu::noinline]] int tail(int n) { return plain(n); }

[[gnu::always_inline]] WEFT_FUNCTION inline int inlined(int n) {
  WEFT_SCOPE(test, block, n);
  return sink = n;
}

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> handle;
};

Task coroutine(int n) { co_await std::suspend_always(); }

ucontext_t fibers[10];
ucontext_t scheduler;

PROBED int yielder(int n) {
  swapcontext(&fibers[n], &scheduler);
  return n;
}

void Fibers() {
  for (int n = 0; n < 10; ++n) {
    getcontext(&fibers[n]);
    fibers[n].uc_stack = {.ss_sp = new char[65536], .ss_size = 65536};
    fibers[n].uc_link = &scheduler;
    makecontext(&fibers[n], reinterpret_cast<void (*)()>(yielder), 1, n);
    swapcontext(&scheduler, &fibers[n]);
  }
  std::thread([] {
    for (ucontext_t& fiber : fibers) swapcontext(&scheduler, &fiber);
  }).join();
}

void Storm() {
  std::signal(SIGALRM, [](int) { recurse(2); });
  const itimerval often{{0, 100}, {0, 100}};
  setitimer(ITIMER_REAL, &often, nullptr);
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([] {
      for (int turn = 0; turn < 500; ++turn) recurse(9);
    });
  }
}

int main(int, char** argv) {
  const std::string habit = argv[1];
  std::vector<Task> tasks;
  for (volatile int n = 0; n < 10; n = n + 1) {
    if (habit == "jump" && setjmp(jump) == 0) jumper(n);
    if (habit == "tail") sink = tail(n);
    if (habit == "inline") inlined(n);
    if (habit == "outside") usleep(n);
    if (habit == "coroutine") tasks.push_back(coroutine(n));
    try {
      if (habit == "throw") thrower(n);
    } catch (int thrown) {
      sink = thrown;
    }
  }
  std::thread([&] {
    for (const Task& task : tasks) task.handle.resume();
  }).join();
  if (habit == "recurse") recurse(9);
  if (habit == "deep") recurse(200'000);
  if (habit == "fibers") Fibers();
  if (habit == "storm") Storm();
}
