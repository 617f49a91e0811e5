// What freeze.py records. Each sample has its own copy, so this one may change.
#include <unistd.h>
#include <weft/trace.h>

#include <optional>
#include <string>
#include <vector>

enum class Mode { kFast, kSafe = 5 };
struct Order {
  int id;
  Mode mode;
  double weight;
};

[[gnu::noinline]] long Price(const std::string& key, Order order, const std::vector<short>& items,
                             WEFT_SECRET int pin) {
  WEFT_SCOPE(shop, pricing, order.id);
  if (order.id == 2) throw order.id;
  usleep(1);
  return std::ssize(key) + items[0] + pin;
}

WEFT_FUNCTION std::optional<long> Handle(const char* line, int id) {
  try {
    return Price(line, {id, Mode::kSafe, 2.5}, {1, 2, 3}, 7);
  } catch (int) {
    WEFT_LOG(WEFT_WARNING, "order %d of %s is refused", id, line);
    return std::nullopt;
  }
}

int main() {
  const unsigned char payload[] = {1, 2, 255};
  for (int id = 1; id <= 3; ++id) {
    const bool is_priced = Handle("apples", id).has_value();
    WEFT_TRACE(net, tx, is_priced, WEFT_ARRAY(payload, payload, id));
  }
}
