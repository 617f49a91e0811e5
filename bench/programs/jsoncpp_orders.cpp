// Writes and parses a document with JsonCpp, as a service would its requests.
#include <json/json.h>

#include <sstream>
#include <string>

int main() {
  Json::Value orders(Json::arrayValue);
  for (int i = 0; i < 5000; ++i) {
    Json::Value& order = orders.append(Json::objectValue);
    order["id"] = i;
    order["customer"] = "customer number " + std::to_string(i % 97);
    order["total"] = i * 1.25;
    for (int item = 0; item < i % 5; ++item) order["items"].append(item * i);
  }
  std::istringstream text(Json::writeString(Json::StreamWriterBuilder(), orders));
  Json::Value again;
  text >> again;
  return again == orders ? 0 : 1;
}
