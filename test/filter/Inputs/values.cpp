// values HABIT: calls functions with values of many types.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <weft/trace.h>

#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#define PROBED [[gnu::noinline]] WEFT_FUNCTION

enum class State : int8_t { kGone = -1, kIdle, kBusy };

struct Order {
  int16_t count;
  unsigned flag : 1;
  int level : 5;
  double weight;
  char code[6];
  std::string owner;
  std::array<int, 3> sizes;
  std::unique_ptr<long> extra;
};

struct Pair {
  int8_t low;
  uint16_t high;
  float ratio;
};

PROBED void take(int, int8_t, uint32_t, int64_t, double, State, Pair, const char*, const Order&,
                 const std::vector<short>&, std::optional<int>, std::string_view, long double,
                 __int128, std::chrono::milliseconds, _Float16);
void take(int id, int8_t s8, uint32_t u32, int64_t s64, double f64, State state, Pair pair,
          const char* name, const Order& order, const std::vector<short>& items,
          std::optional<int> spare, std::string_view view, long double wide, __int128 huge,
          std::chrono::milliseconds wait, _Float16 half) {}

void Mixed() {
  std::mt19937 random(1);
  const auto pick = [&](const auto& choices) { return choices[random() % std::size(choices)]; };
  const int64_t integers[] = {0,   1,   2,   3,   7,     -1,        -2,        16,
                              100, 127, 128, 255, 0x240, INT32_MIN, INT64_MAX, INT64_MIN};
  const double reals[] = {0, -0.0, 0.5, 1, 1.5, -1.5, 250, -0.25, 1e30, NAN, INFINITY, -INFINITY};
  const char* const texts[] = {
      "", "a", "ab", "abc", "a*", "report:emea", "report: too long to be a short string"};
  for (int id = 0; id < 150; ++id) {
    const auto order = std::make_unique<Order>();
    order->count = pick(integers);
    order->flag = pick(integers);
    order->level = pick(integers);
    order->weight = pick(reals);
    const std::string code = pick(texts);
    code.copy(order->code, sizeof order->code);
    order->owner = pick(texts);
    order->sizes[2] = pick(integers);
    if (random() % 4 != 0) order->extra = std::make_unique<long>(pick(integers));
    std::vector<short> items(random() % 4);
    for (short& item : items) item = pick(integers);
    const std::string name = pick(texts);
    const Pair pair{int8_t(pick(integers)), uint16_t(pick(integers)), float(pick(reals))};
    take(id, pick(integers), pick(integers), pick(integers), pick(reals), State(id % 3 - 1), pair,
         id % 10 == 0  ? nullptr
         : id % 2 == 0 ? pick(texts)
                       : name.c_str(),
         *order, items, id % 4 == 0 ? std::nullopt : std::optional<int>(pick(integers)),
         pick(texts), pick(reals), __int128{pick(integers)} * (id % 5 == 0 ? 4 : 1),
         std::chrono::milliseconds(pick(integers)), pick(reals));
  }
}

struct Request {
  int id;
  Order* order;
  WEFT_SECRET int pin;
};

PROBED void serve(int id, Request* request, char* buffer, const char* text) {}

void Pointers() {
  Order order{.count = 5, .owner = "ada"};
  const auto request = std::make_unique<Request>(Request{7, &order, 1234});
  char* pages = static_cast<char*>(
      mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + 4096, 4096, PROT_NONE);
  std::memset(pages, 'x', 4096);
  std::string longer = std::string(600, 'x') + "end";
  char word[] = "hello";

  serve(1, request.get(), word, longer.c_str());
  serve(2, nullptr, nullptr, nullptr);
  serve(3, reinterpret_cast<Request*>(pages + 4096), pages + 4096, pages + 4090);
  const std::string longest = std::string(5000, 'x') + "end";
  std::vector<int> many(3000);
  many[2999] = 9;
  WEFT_TRACE(test, long, WEFT_FIELD(id, 4), WEFT_FIELD(text, longest.c_str()),
             WEFT_ARRAY(many, many.data(), many.size()));
}

// Kills the process for any call but exit_group.
void EnterSandbox() {
  sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
  const sock_fprog program{std::size(code), code};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    std::abort();
}

void Sandboxed() {
  const char* on_heap = strdup("yes");
  EnterSandbox();
  serve(1, nullptr, nullptr, "yes");
  serve(2, nullptr, nullptr, "no");
  serve(3, nullptr, nullptr, on_heap);
  _exit(0);
}

int main(int, char** argv) {
  const std::string habit = argv[1];
  if (habit == "mixed") Mixed();
  if (habit == "threaded") std::thread(Mixed).join();
  if (habit == "pointers") Pointers();
  if (habit == "sandboxed") Sandboxed();
}
