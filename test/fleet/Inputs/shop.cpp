// Obeys lines: "work N" makes N rounds of calls of every kind, and "enter" goes on obeying from
// within a call, until "leave". It answers each line once that is done, the call's entry or
// return included.
#include <ucontext.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <coroutine>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <weft/trace.h>

#ifndef RELEASE
#define RELEASE 1
#endif
#define KEPT __attribute__((noinline))

enum class State { kIdle, kBusy, kErrorDisk, kErrorNet };

struct Options {
  int tenant;
  double weight;
  State state;
  char grade;
};

volatile long sink;

KEPT long Parse(const char* line, long n) { return sink = n + (line != nullptr); }
KEPT long Fib(int n) { return n < 2 ? sink = n : Fib(n - 1) + Fib(n - 2) + (sink = 0); }
KEPT long Jump(long n) { return Parse("jumped", n); }
KEPT void Refuse(int n) {
  if (n % 3 == 0) throw n;
}
KEPT int Lookup(const std::string& key, const Options& o, const std::vector<int>& items,
                std::optional<int> limit, const Options* parent, float ratio, unsigned long mask,
                std::chrono::milliseconds wait) {
  sink = key.size() + items.size() + limit.has_value() + (parent != nullptr) + mask + wait.count();
  return ratio > 1 ? o.tenant : -o.tenant;
}
KEPT void Resolve(const char* host) { sink = std::strlen(host); }

std::jmp_buf escape;
KEPT void Abandon(int n) {
  if (n % 4 == 0) std::longjmp(escape, 1);
}
KEPT void Attempt(int n) {
  if (setjmp(escape) == 0) Abandon(n);
  sink = n;
}

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> handle;
};

Task Session(int id) {
  for (int i = 0; i < 5; ++i) {
    Parse("session", id);
    co_await std::suspend_always();
  }
}

ucontext_t scheduler, fiber;
KEPT void Job(int id) {
  for (int i = 0; i < 7; ++i) swapcontext(&fiber, &scheduler);
  sink = id;
}
KEPT void Fiber() {
  for (int id = 0;; ++id) Job(id);
}

const char* const kLines[] = {"GET /a",
                              "GET /b*c",
                              "'; DROP TABLE weft.loads; --",
                              "\",\"n\":1, \\ \n\t\x1b[2J",
                              "caf\xc3\xa9 \xff\xfe",
                              "ends,",
                              "",
                              nullptr};

KEPT int Handle(const char* line, int n) {
  static const Options kParent{9, 0.1, State::kIdle, 'p'};
  const Options o{n % 5, n % 7 == 0 ? NAN : n % 4 * 0.7, State(n % 4), char('a' + n % 3)};
  const std::string key = n % 11 == 0 ? std::string(3000, 'k') : "key:" + std::to_string(n % 6);
  Parse(line, n);
  Jump(n);
  Fib(n % 6);
  if (n % 16 == 5) usleep(1000 * RELEASE + n);
  WEFT_TRACE(shop, order, n, line);
  try {
    Refuse(n);
  } catch (int) {
    WEFT_LOG(WEFT_INFO, "refused %d", n);
  }
  Resolve(n % 2 != 0 ? "odd" : "even");
  return Lookup(key, o, std::vector<int>(n % 4, n % 3),
                n % 3 != 0 ? std::optional(n % 2) : std::nullopt, n % 2 != 0 ? &kParent : nullptr,
                n % 3 * 0.7f, ~0UL << n % 64, std::chrono::milliseconds(n % 2)) +
         1;
}

KEPT void Work(int rounds) {
  static int next;
  static Task task;
  std::thread helper([first = next, rounds] {
    pthread_setname_np(pthread_self(), "helper");
    for (int n = first; n < first + rounds; ++n) Handle(kLines[n % 7], n);
  });
  for (const int end = next + rounds; next < end; ++next) {
    Handle(kLines[next % 8], next);
    Attempt(next);
    swapcontext(&scheduler, &fiber);
    if (task.handle && !task.handle.done()) {
      task.handle.resume();
      continue;
    }
    if (task.handle) task.handle.destroy();
    task = Session(next);
  }
  helper.join();
}

KEPT int Serve(int level) {
  if (level > 0) std::puts("done");
  for (char line[64]; std::fgets(line, sizeof line, stdin) != nullptr;) {
    int count = 0;
    if (std::sscanf(line, "work %d", &count) == 1) Work(count);
    if (std::sscanf(line, "flood %d", &count) == 1) {
      while (count-- > 0) Parse("flood", count);
    }
    if (std::strcmp(line, "enter\n") == 0) sink = Serve(level + 1);
    if (std::strcmp(line, "leave\n") == 0) break;
    std::puts("done");
  }
  return level;
}

int main() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::vector<char> stack(1 << 20);
  getcontext(&fiber);
  fiber.uc_stack = {stack.data(), 0, stack.size()};
  makecontext(&fiber, Fiber, 0);
  return Serve(0);
}
