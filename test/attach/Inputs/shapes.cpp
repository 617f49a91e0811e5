// Threads that throw through probed functions, and functions that leave in other ways.
#include <csetjmp>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

volatile long total;
std::jmp_buf out;

struct Guard {
  ~Guard() { total = total + 1; }
};

namespace work {

KEPT long Check(long n) {
  if (n % 3 == 0) throw std::runtime_error("three: " + std::to_string(n));
  return n + 1;
}

KEPT long Through(long n) {
  const Guard guard;
  return 2 * Check(n);
}

KEPT long Catch(long n) {
  try {
    return Through(n);
  } catch (const std::exception& error) {
    return -static_cast<long>(std::string(error.what()).size());
  }
}

}  // namespace work

namespace flow {

KEPT void Jump(int value) { std::longjmp(out, value); }
KEPT long Last(long n) { return total = n * 5; }
KEPT long Tail(long n) { return Last(n + 1); }
KEPT long Indirect(long (*callee)(long), long n) { return callee(n + 2); }
KEPT long Maybe(long n) { return n > 0 ? Last(n) : 7; }

KEPT long Switch(long n, long m) {
  // clang-format off
  switch (n) {
    case 0: return m + 3;
    case 1: return m * 7;
    case 2: return m ^ 99;
    case 3: return m << 4;
    case 4: return m - 11;
    case 5: return m / 3;
    default: return 0;
  }
  // clang-format on
}

KEPT void Spin(volatile int* left) {
  do *left = *left - 1;
  while (*left > 0);
}

KEPT void Empty() { asm volatile(""); }

}  // namespace flow

int main() {
  long sums[4] = {};
  std::vector<std::thread> threads;
  for (long& sum : sums) {
    threads.emplace_back([&sum] {
      for (long n = 0; n < 30; ++n) sum += work::Catch(n);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const long sum : sums) std::printf("%ld\n", sum);

  if (setjmp(out) == 0) flow::Jump(1);
  std::printf("%ld\n", flow::Tail(1));
  long (*volatile callee)(long) = flow::Last;
  std::printf("%ld\n", flow::Indirect(callee, 1));
  for (volatile long n = 0; n < 2; n = n + 1) std::printf("%ld\n", flow::Maybe(n));
  std::printf("%ld\n", flow::Switch(total - 4, 6));
  volatile int left = 5;
  flow::Spin(&left);
  flow::Empty();
}
