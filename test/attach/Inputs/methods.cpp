// Functions whose symbols do not say whether they take `this`.
#include <string>

volatile long total;

struct Point {
  int x, y;
};

struct Counter {
  Counter();
  long add(int step, const char* why);
  long find(const std::string& key);
  long find(Point at);
  long peek(size_t index) const;
  static long make(int seed);
};

Counter::Counter() { total = 1; }
long Counter::add(int step, const char* why) { return total = step + why[0]; }
long Counter::find(const std::string& key) { return total = static_cast<long>(key.size()); }
long Counter::find(Point at) { return total = at.x + at.y; }
long Counter::peek(size_t index) const { return total = static_cast<long>(index); }
long Counter::make(int seed) { return total = seed; }

namespace space {
long loose(int n) { return total = n; }
}  // namespace space

int main() {
  Counter counter;
  counter.add(3, "a");
  counter.find("four");
  counter.find(Point{5, 6});
  counter.peek(7);
  Counter::make(8);
  space::loose(9);
}
