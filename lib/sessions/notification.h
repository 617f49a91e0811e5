// Something that has happened, as a line of JSON and as a command's environment.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::sessions {

class Notification {
 public:
  // Its first keys are "type", and "time" in ISO 8601. `time` is CLOCK_MONOTONIC.
  Notification(std::string_view type, uint64_t time);

  // Each is also the variable WEFT_KEY.
  Notification& Add(std::string_view key, std::string_view text);
  Notification& Add(std::string_view key, uint64_t number);
  // These are only the one or the other.
  void AddJson(std::string_view key, std::string_view json);
  void AddVariable(std::string_view name, std::string_view value);

  std::string Json() const { return json_ + "}"; }
  // NAME=VALUE
  const std::vector<std::string>& variables() const { return variables_; }

 private:
  std::string json_ = "{";
  std::vector<std::string> variables_;
};

}  // namespace weft::sessions
