#include "tracectl/relay_options.h"

#include <filesystem>

#include "base/units.h"

namespace weft::tracectl {

std::vector<Option> RelayOptions(net::RelayTarget& target) {
  const auto setting = [&target](const std::string& name, const std::string& value_name,
                                 std::string help) {
    return Option{"--" + name, value_name, std::move(help), false,
                  [&target, name, value_name](std::string value) -> Result<> {
                    if (value_name.empty() && value.empty()) value = "true";
                    if (value_name == "FILE") {
                      std::error_code error;
                      value = std::filesystem::absolute(value, error);
                      if (error) return Fail("it needs the name of a file");
                    }
                    return net::ApplyRelaySettings({{name, value}}, target);
                  }};
  };
  return {
      setting("tls", "", "Relay: use TLS, and trust the system's authorities"),
      setting("tls-ca", "FILE", "Relay: use TLS, and trust these authorities"),
      setting("tls-cert", "FILE", "Relay: show this client certificate"),
      setting("tls-key", "FILE", "Relay: the key of that certificate"),
      setting("tls-name", "NAME", "Relay: the name in its certificate, if not the URL's host"),
      setting("token-file", "FILE", "Relay: show the token in this file"),
      setting("compress", "", "Relay: send with zstd"),
      setting("resend-budget", "SIZE", "Relay: memory for what it has not yet stored (64M)"),
      setting("relay-timeout", "TIME", "Relay: take it for gone after this silence (20s)"),
  };
}

Option LiveOption(net::RelayTarget& target) {
  return {"--live", "", "Relay: let viewers follow, at most this late, as in --live=200ms (1s)",
          false, [&target](const std::string& text) -> Result<> {
            const bool is_bare = text.find_first_not_of("0123456789") == std::string::npos;
            WEFT_TRY_VALUE(time, ParseDuration(text.empty() ? "1s" : is_bare ? text + "us" : text));
            if (time < 1000 || time / 1000 > UINT32_MAX)
              return Fail("the live timer is from 1us to 71 minutes");
            target.live_timer_us = time / 1000;
            return {};
          }};
}

}  // namespace weft::tracectl
