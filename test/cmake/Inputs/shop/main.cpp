extern "C" int in_stock(int item);
extern "C" int price_of(int item);

namespace detail {
[[gnu::noinline]] int Total(int item) { return in_stock(item) * price_of(item); }
}  // namespace detail

int main(int argc, char** /*argv*/) { return detail::Total(argc) == 20 ? 0 : 1; }
