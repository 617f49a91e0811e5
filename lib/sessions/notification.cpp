#include "sessions/notification.h"

#include <cctype>
#include <ctime>

#include <fmt/core.h>

#include "recording/clock_map.h"
#include "schema/value_json.h"

namespace weft::sessions {
namespace {

std::string WallTime(uint64_t time) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const uint64_t nanos =
      now.tv_sec * 1'000'000'000ULL + now.tv_nsec - recording::MonotonicNow() + time;
  const auto seconds = static_cast<time_t>(nanos / 1'000'000'000);
  tm parts{};
  char text[32];
  strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &parts));
  return fmt::format("{}.{:09}Z", text, nanos % 1'000'000'000);
}

std::string Upper(std::string_view key) {
  std::string name(key);
  for (char& c : name) c = static_cast<char>(std::toupper(static_cast<uint8_t>(c)));
  return name;
}

}  // namespace

Notification::Notification(std::string_view type, uint64_t time) {
  Add("type", type).Add("time", WallTime(time));
}

Notification& Notification::Add(std::string_view key, std::string_view text) {
  AddJson(key, "");
  AppendJsonString(json_, text);
  AddVariable(Upper(key), text);
  return *this;
}

Notification& Notification::Add(std::string_view key, uint64_t number) {
  AddJson(key, "");
  AppendJsonUnsigned(json_, number);
  AddVariable(Upper(key), std::to_string(number));
  return *this;
}

void Notification::AddJson(std::string_view key, std::string_view json) {
  json_ += fmt::format("{}\"{}\":{}", json_.size() > 1 ? "," : "", key, json);
}

void Notification::AddVariable(std::string_view name, std::string_view value) {
  std::string& variable = variables_.emplace_back("WEFT_");
  for (const char c : name) variable += std::isalnum(static_cast<uint8_t>(c)) != 0 ? c : '_';
  variable.append("=").append(value.substr(0, value.find('\0')));
}

}  // namespace weft::sessions
