#include <algorithm>

#include "base/units.h"
#include "net/relay_peer.h"

namespace weft::net {
namespace {

constexpr uint64_t kMinBudget = 1 << 20;
constexpr uint64_t kMaxBudget = uint64_t{1} << 40;
constexpr uint64_t kMinTimeout = 100'000'000;
constexpr uint64_t kMaxTimeout = 86'400'000'000'000;

constexpr std::pair<std::string_view, std::string RelayTarget::*> kTexts[] = {
    {"tls-ca", &RelayTarget::tls_ca},
    {"tls-cert", &RelayTarget::tls_cert},
    {"tls-key", &RelayTarget::tls_key},
    {"tls-name", &RelayTarget::tls_name},
    {"token-file", &RelayTarget::token_file}};
constexpr std::pair<std::string_view, bool RelayTarget::*> kFlags[] = {
    {"tls", &RelayTarget::tls}, {"compress", &RelayTarget::compress}};

Result<> Apply(const std::string& name, const std::string& value, RelayTarget& target) {
  for (const auto& [known, member] : kTexts) {
    if (name != known) continue;
    if (value.empty()) return Fail("{} cannot be empty", name);
    target.*member = value;
    return {};
  }
  for (const auto& [known, member] : kFlags) {
    if (name != known) continue;
    if (value != "true" && value != "false")
      return Fail("{} is true or false, not '{}'", name, value);
    target.*member = value == "true";
    return {};
  }
  if (name == "resend-budget") {
    WEFT_TRY_VALUE(size, ParseSize(value));
    if (size < kMinBudget || size > kMaxBudget) {
      return Fail("the resend budget is from 1M to 1024G, with a unit, as in 64M");
    }
    target.resend_budget = size;
    return {};
  }
  if (name != "relay-timeout") return Fail("a relay has no setting '{}'", name);
  WEFT_TRY_VALUE(time, ParseDuration(value));
  if (time < kMinTimeout || time > kMaxTimeout)
    return Fail("a relay's timeout is from 100ms to 24h");
  target.timeout = time;
  return {};
}

}  // namespace

std::map<std::string, std::string> RelaySettings(const RelayTarget& target) {
  const RelayTarget defaults;
  std::map<std::string, std::string> settings;
  for (const auto& [name, member] : kTexts) {
    if (!(target.*member).empty()) settings.emplace(name, target.*member);
  }
  for (const auto& [name, member] : kFlags) {
    if (target.*member) settings.emplace(name, "true");
  }
  if (target.resend_budget != defaults.resend_budget) {
    settings["resend-budget"] = std::to_string(target.resend_budget);
  }
  if (target.timeout != defaults.timeout)
    settings["relay-timeout"] = fmt::format("{}ns", target.timeout);
  return settings;
}

Result<> ApplyRelaySettings(const std::map<std::string, std::string>& settings,
                            RelayTarget& target) {
  for (const auto& [name, value] : settings) WEFT_TRY(Apply(name, value, target));
  return {};
}

bool IsOnThisMachine(const RelayTarget& target) {
  const Result<RelayAddress> address = ParseRelayAddress(target);
  if (!address) return false;
  const Result<std::vector<Address>> found = Resolve(address->data);
  return found && std::ranges::all_of(*found, &Address::IsLoopback);
}

}  // namespace weft::net
