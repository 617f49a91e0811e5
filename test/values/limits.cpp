// What is beyond a limit is marked, and what is within it is still right.
// RUN: %cxx -O2 %s -o %t && %capture -- %t && %events | FileCheck %s
// RUN: babeltrace2 %t.trace 2>&1 >/dev/null | count 0

#include <weft/trace.h>

#include <utility>

#define KEEP __attribute__((noinline))

volatile int sink;

struct Large {
  int first[1000];
  int last;
};
KEEP void TakeLarge(Large large, int after) { sink = 1; }
// CHECK: large={first=[1, 2, {{(0, )+}}… 984 more], last=<unavailable>}, after=3

template <int kDepth>
struct Nest {
  Nest<kDepth - 1> in;
};
template <>
struct Nest<0> {
  int value;
};
KEEP void TakeNests(Nest<3> shallow, Nest<20> deep) { sink = 1; }
// CHECK: shallow={in={in={in={value=4}}}}, deep={{(\{in=)+}}<unavailable>}

template <typename... T>
KEEP void TakeMany(T... n) {
  sink = 1;
}
// CHECK: n=0, n_2=1, {{.*}} n_128=127, n_129=<unavailable>, n_130=<unavailable>{{$}}

struct Incomplete;
enum class Flags : unsigned char { kOne = 1 };
KEEP void TakeOdd(Incomplete& unknown, int Large::* member, decltype(nullptr) none, Flags flags,
                  wchar_t wide, void (*function)()) {
  sink = 1;
}
// CHECK: unknown=0x{{[0-9a-f]+}}, member=4000, none=0x0, flags=3, wide=8364, function=0x0

// Hand-written fields have wider limits.
void TraceLong() {
  static char text[2000];
  for (int i = 0; i < 1999; ++i) text[i] = 'x';
  static const int kNumbers[300] = {};
  WEFT_TRACE(limits, own, text, WEFT_ARRAY(numbers, kNumbers, 300));
}
// CHECK: limits:own text="{{((x{128}){8})}}"…, numbers=[{{(0, )+}}… 44 more]

int main() {
  TakeLarge({{1, 2}, 9}, 3);
  TakeNests({{{{4}}}}, {});
  []<int... kN>(std::integer_sequence<int, kN...>) {
    TakeMany(kN...);
  }(std::make_integer_sequence<int, 130>());
  int storage = 0;
  TakeOdd(reinterpret_cast<Incomplete&>(storage), &Large::last, nullptr, Flags{3}, L'€', nullptr);
  TraceLong();
}
