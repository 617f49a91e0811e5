// Small modules and traces, with many kinds of value between them. PART chooses one.
#include <weft/trace.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

enum class Colour : unsigned char { kRed, kBlue = 7 };
struct Node {
  int value : 5;
  bool is_last : 1;
  Node* b;
  union {
    float real;
    char text[4];
  };
};
volatile long sink;

#if PART == 0
WEFT_FUNCTION long double Take(short a, Colour b, __int128 wide, double real) {
  if (sink++ > 0) throw 1;
  return a + real;
}
void Run() {
  Take(-3, Colour::kBlue, 5, 0.5);
  Take(1, Colour::kRed, -1, 2);
}
#elif PART == 1
WEFT_FUNCTION Node Take(const Node& a, const char* b, Node* none) { return a; }
void Run() {
  Node last{1, true, nullptr, {1.5}};
  sink = Take({-2, false, &last, {}}, "text", nullptr).value;
}
#elif PART == 2
WEFT_FUNCTION void Take(const std::string& a, const std::vector<int>& b, std::optional<long> maybe,
                        std::chrono::milliseconds time, const std::unique_ptr<int>& owned) {}
void Run() { Take(std::string("a\0b", 3), {1, 2}, 3, {}, std::make_unique<int>(4)); }
#else
void Run() {
  const unsigned short a[] = {1, 2, 3};
  const char* b = "text";
  WEFT_SCOPE(sample, scope, b);
  WEFT_TRACE(sample, event, WEFT_ARRAY(a, a, 3), b);
  WEFT_LOG(WEFT_INFO, "%5d of %.2s, %g", 1, b, 0.5);
}
#endif

int main() {
  try {
    Run();
  } catch (int) {
    sink = 0;
  }
}
