// The standard library's types look the same in both libraries.
// RUN: %cxx -O0 %s -o %t && %capture -e 'Take*' -- %t && %events | FileCheck %s
// RUN: %if !cross %{ %cxx -O2 -stdlib=libc++ %s -o %t && %capture -e 'Take*' -- %t && %events | FileCheck %s %}

#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#define KEEP __attribute__((noinline))

using std::string;
using namespace std::chrono_literals;

struct Point {
  int x, y;
};
volatile int sink;

// NOLINTBEGIN(performance-unnecessary-value-param)
template <typename A, typename B>
KEEP void Take(A a, const B& b) {
  sink = 1;
}
// NOLINTEND(performance-unnecessary-value-param)

KEEP string TakeAndGive(int n) { return string(n, 'r'); }

int main() {
  Take(string("short"), string("long enough to be on the heap"));
  // CHECK: a="short", b="long enough to be on the heap"{{$}}
  Take(string(), *std::make_unique<string>("on the heap"));
  // CHECK: a="", b="on the heap"{{$}}
  Take(string("a\0b", 3), string(300, 'x'));
  // CHECK: a="a\{{0|x00}}b", b="{{x+}}"…
  Take(std::string_view("abcdef", 3), std::string_view());
  // CHECK: a="abc", b=""{{$}}
  Take(std::optional<int>(3), std::optional<string>());
  // CHECK: a=3, b=nullopt{{$}}
  Take(std::optional<Point>({1, 2}), std::optional<string>("set"));
  // CHECK: a={x=1, y=2}, b="set"{{$}}
  Take(std::pair(1, 2.5), std::tuple('c', string("two"), 3L));
  // CHECK: a={first=1, second=2.5}, b={0='c', 1="two", 2=3}{{$}}
  Take(5ms, std::chrono::duration<double>(1.5));
  // CHECK: a=5ms, b=1.5s{{$}}
  Take(std::make_unique<Point>(3, 4), std::make_shared<string>("shared"));
  // CHECK: a=0x{{[0-9a-f]+}}->{x=3, y=4}, b=0x{{[0-9a-f]+}}->"shared"{{$}}
  Take(std::unique_ptr<int>(), std::shared_ptr<Point>());
  // CHECK: a=null, b=null{{$}}
  Take(std::vector<int>(), std::vector<int>(100, 7));
  // CHECK: a=[], b=[7, 7, 7, 7, 7, 7, 7, 7, … 92 more]{{$}}
  Take(std::vector<string>{"a", "b"}, std::vector<std::vector<Point>>{{{1, 2}}, {}});
  // CHECK: a=["a", "b"], b={{\[}}[{x=1, y=2}], []]{{$}}
  Take(std::array{1, 2, 3}, std::array<int, 0>{});
  // CHECK: a=[1, 2, 3], b=[]{{$}}
  const short numbers[] = {4, 5, 6};
  Take(std::span<const short>(numbers, 2), std::span(numbers));
  // CHECK: a=[4, 5], b=[4, 5, 6]{{$}}
  Take(std::map<int, int>{{1, 2}}, std::unordered_map<int, int>{{1, 2}, {3, 4}, {5, 6}, {7, 8}});
  // CHECK: a={size=1}, b={size=4}{{$}}
  Take(std::filesystem::path("/etc/hosts"), std::atomic<int>(9));
  // CHECK: a="/etc/hosts", b=9{{$}}
  Take(std::chrono::sys_seconds(7s), std::initializer_list<int>{8, 9});
  // CHECK: a=7s, b=[8, 9]{{$}}
  Take(std::cref(numbers[0]), std::vector<bool>(3));
  // CHECK: a=4, b={{0x[0-9a-f]+$}}
  sink = TakeAndGive(3).size() + TakeAndGive(30).size();
  // CHECK: retval="rrr"{{$}}
  // CHECK: retval="rrrrrrrrrrrrrrrrrrrrrrrrrrrrrr"{{$}}
}
