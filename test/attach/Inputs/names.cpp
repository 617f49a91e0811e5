// Functions that are not simply one symbol.
#include <cstdio>
#include <cstdlib>

volatile long total;

namespace shop {
struct Store {
  long count = 0;
  __attribute__((noinline)) long get(int key);
  __attribute__((noinline)) long get(const char* key) const;
};
long Store::get(int key) { return count += key; }
long Store::get(const char* key) const { return count + key[0]; }

template <typename T>
__attribute__((noinline)) T twice(T value) {
  total = total + 1;
  return value + value;
}
}  // namespace shop

static inline __attribute__((always_inline)) void only_inlined(long n) { total = total + n; }

extern "C" {

__attribute__((noinline)) long twin_a(long n) { return total = n * 77 + 3; }
__attribute__((noinline)) long twin_b(long n) { return total = n * 77 + 3; }

static long pick_small(long n) { return total = n + 100; }
static long pick_large(long n) { return total = n + 200; }
long (*resolve())(long) { return total != 0 ? pick_small : pick_large; }
long picked(long n) __attribute__((ifunc("resolve")));

__attribute__((cold, noinline)) void complain(long n) { std::printf("odd %ld\n", n); }
__attribute__((noinline)) long split(long n) {
  if (n % 2 != 0) {
    complain(n);
    complain(total);
    return -n;
  }
  return total = n;
}

__attribute__((noinline)) static long cloned(long unused, long fixed, long n) {
  return total = fixed * n + total * 0;
}
}

int main(int count, char** words) {
  shop::Store store;
  total = store.get(count + 1);
  total = store.get(count > 5 ? words[0] : "k");
  total = shop::twice(count + 2);
  total = shop::twice(count + 3L);
  only_inlined(count);
  total = twin_a(count);
  total = twin_b(count + 1);
  total = picked(count);
  total = split(count);
  total = split(count + 1);
  total = cloned(count, 9, count + 4) + 1;
  total = cloned(count, 9, count + 5) + 1;
}
