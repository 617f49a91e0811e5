// json_orders ROUNDS: builds, writes, parses, copies, compares and queries JSON documents.

#include <cstdio>
#include <cstdlib>
#include <string>

#include <nlohmann/json.hpp>

namespace {

using nlohmann::json;

json MakeOrders(int round) {
  json orders = json::array();
  for (int i = 0; i < 300; ++i) {
    const int n = round * 7919 + i * 104729;
    json order = {{"id", i},
                  {"customer", "customer number " + std::to_string(n % 97)},
                  {"price", n % 10000 / 100.0},
                  {"tags", {"new", "web", n % 3 == 0}}};
    if (n % 100 != 0) order["address"] = {{"city", "Lyon"}, {"zip", 69000 + n % 10}};
    orders.push_back(std::move(order));
  }
  return orders;
}

long Total(const json& orders) {
  long total = 0;
  for (const json& order : orders) {
    try {
      total += order.at("address").at("zip").get<long>() + order.value("id", 0);
    } catch (const json::out_of_range&) {
      ++total;
    }
  }
  return total;
}

long Round(int round) {
  const json orders = MakeOrders(round);
  const std::string text = orders.dump();
  const json parsed = json::parse(text);
  return Total(parsed) + static_cast<long>(text.size()) + (parsed == orders ? 1 : 0);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    long checksum = 0;
    for (int round = argc > 1 ? std::atoi(argv[1]) : 1; round > 0; --round)
      checksum += Round(round);
    std::printf("checksum %ld\n", checksum);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
