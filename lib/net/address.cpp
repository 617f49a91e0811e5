#include "net/address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

namespace weft::net {
namespace {

std::optional<uint16_t> ParsePort(std::string_view text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return port;
}

}  // namespace

std::string Endpoint::Text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

bool IsRelayUrl(std::string_view text) {
  return std::ranges::any_of(std::array{"net://", "net4://", "net6://", "tcp://", "tcp6://"},
                             [text](const char* scheme) { return text.starts_with(scheme); });
}

Result<Url> ParseUrl(std::string_view text) {
  const auto refuse = [text](std::string_view cause) {
    return Fail(
        "'{}' {}; write net://HOST[:CONTROL_PORT[:DATA_PORT]], or tcp://HOST:PORT for one port",
        text, cause);
  };
  const size_t mark = text.find("://");
  Url url{std::string(text.substr(0, mark))};
  if (!IsRelayUrl(text)) return refuse("is not a relay's URL");
  std::string_view rest = text.substr(mark + 3);
  if (const size_t slash = rest.find('/'); slash != std::string_view::npos) {
    std::string_view path = rest.substr(slash);
    while (path.starts_with('/')) path.remove_prefix(1);
    while (path.ends_with('/')) path.remove_suffix(1);
    url.path = path;
    rest = rest.substr(0, slash);
  }
  const bool has_brackets = rest.starts_with('[');
  const size_t end = has_brackets ? rest.find(']') : std::min(rest.find(':'), rest.size());
  if (end == std::string_view::npos) return refuse("lacks a ]");
  url.host = has_brackets ? rest.substr(1, end - 1) : rest.substr(0, end);
  if (url.host.empty()) return refuse("has no host (an IPv6 address goes in brackets)");
  rest.remove_prefix(has_brackets ? end + 1 : end);
  while (!rest.empty()) {
    const size_t next = std::min(rest.find(':', 1), rest.size());
    const std::optional<uint16_t> port = ParsePort(rest.substr(1, next - 1));
    if (rest[0] != ':' || !port) return refuse("has a port that is no number from 0 to 65535");
    url.ports.push_back(*port);
    rest.remove_prefix(next);
  }
  if (url.ports.size() > (url.scheme.starts_with("net") ? 2 : 1))
    return refuse("has too many ports");
  return url;
}

Result<Endpoint> ParseEndpoint(std::string_view text, const Endpoint& defaults) {
  if (const std::optional<uint16_t> port = ParsePort(text)) return Endpoint{defaults.host, *port};
  if (text.find_first_not_of("0123456789") == std::string_view::npos) {
    return Fail("'{}' is not a port, which is a number from 0 to 65535", text);
  }
  const bool has_scheme = text.find("://") != std::string_view::npos;
  WEFT_TRY_VALUE(url, ParseUrl(has_scheme ? std::string(text) : fmt::format("tcp://{}", text)));
  if (url.ports.size() > 1) return Fail("'{}' has two ports, where one is needed", text);
  return Endpoint{url.host, url.ports.empty() ? defaults.port : url.ports[0]};
}

Endpoint Address::ToEndpoint() const {
  char host[NI_MAXHOST] = "?";
  char port[NI_MAXSERV] = "0";
  getnameinfo(get(), size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
  return {host, ParsePort(port).value_or(0)};
}

bool Address::IsLoopback() const {
  const std::string host = ToEndpoint().host;
  return host == "::1" || host.starts_with("127.") || host.starts_with("::ffff:127.");
}

Result<std::vector<Address>> Resolve(const Endpoint& endpoint) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error =
      getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found);
  if (error != 0) return Fail("cannot find the host {}: {}", endpoint.host, gai_strerror(error));
  std::vector<Address> addresses;
  for (const addrinfo* one = found; one != nullptr; one = one->ai_next) {
    Address address{.size = one->ai_addrlen};
    std::memcpy(&address.storage, one->ai_addr, one->ai_addrlen);
    const auto same = [&](const Address& a) {
      return std::memcmp(a.get(), address.get(), a.size) == 0;
    };
    if (std::ranges::none_of(addresses, same)) addresses.push_back(address);
  }
  freeaddrinfo(found);
  return addresses;
}

}  // namespace weft::net
