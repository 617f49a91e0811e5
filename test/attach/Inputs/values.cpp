// The library's types, which must look the same attached as compiled in.
#include <array>
#include <atomic>
#include <chrono>
#include <complex>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <unordered_set>
#include <vector>

#include <sys/mman.h>

enum class Colour : signed char { kRed = -1, kGreen };
struct Base {
  int id = 4;
};
struct Item : Base {
  std::string name = "nail";
  unsigned low : 3 = 5;
  int high : 9 = -7;
  Colour colour = Colour::kRed;
  char tag[8] = "abc";
  short grid[2][2] = {{1, 2}, {3, 4}};
};

#define KEPT __attribute__((noinline))
const void* volatile last;
template <typename... T>
void Use(T... pointers) {
  ((last = pointers), ...);
}

// NOLINTBEGIN(performance-unnecessary-value-param)
namespace shown {
KEPT void Texts(const char* plain, const std::string& brief, std::string lengthy,
                std::string_view view, const std::filesystem::path& path) {
  Use(plain, &brief, &lengthy, &view, &path);
}
KEPT void Lists(const std::vector<int>& numbers, const std::vector<std::string>& words,
                std::span<const int> some, const std::array<short, 3>& fixed,
                std::initializer_list<long> listed) {
  Use(&numbers, &words, &some, &fixed, &listed);
}
KEPT void Holders(std::optional<int> present, const std::optional<std::string>& absent,
                  const std::unique_ptr<Item>& owner, const std::tuple<int, std::string>& tuple,
                  std::pair<int, long> pair) {
  Use(&present, &absent, &owner, &tuple, &pair);
}
KEPT void Others(std::chrono::milliseconds wait, const std::map<int, int>& map,
                 const std::unordered_set<int>& set, const std::atomic<int>& count,
                 const std::complex<double>& point) {
  Use(&wait, &map, &set, &count, &point);
}
KEPT void Faults(const char* null, const char* wild, const char* at_edge, const char* lengthy,
                 const char* untouched) {
  Use(null, wild, at_edge, lengthy, untouched);
}
KEPT Item Made(Colour colour) {
  Item item;
  item.colour = colour;
  return item;
}
}  // namespace shown
// NOLINTEND(performance-unnecessary-value-param)

// On a page of its own, which nothing has made resident.
alignas(1 << 17) const char kUntouched[1 << 17] = "untouched";

int main() {
  const std::vector<int> numbers = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  shown::Texts("plain", "brief", std::string(300, 'x'), std::string_view("a\0b", 3), "/a/b");
  shown::Lists(numbers, {"one", std::string(70, 'y')}, std::span(numbers).first(2), {7, 8, 9},
               {5L});
  shown::Holders(3, {}, std::make_unique<Item>(), {1, "two"}, {3, 4});
  shown::Others(std::chrono::milliseconds(25), {{1, 2}}, {1, 2, 3}, 6, {1.5, -2});
  auto* pages = static_cast<char*>(
      mmap(nullptr, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  munmap(pages + (1 << 16), 1 << 16);
  std::fill_n(pages + (1 << 16) - 3, 3, 'e');
  shown::Faults(nullptr, reinterpret_cast<const char*>(16), pages + (1 << 16) - 3,
                std::string(400, 'z').c_str(), kUntouched);
  return shown::Made(Colour::kGreen).id - 4;
}
