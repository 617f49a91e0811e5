#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace weft::net {

struct Endpoint {
  std::string host;
  uint16_t port = 0;

  std::string Text() const;  // "host:1", "[::1]:1"
};

struct Url {
  std::string scheme;
  std::string host;             // Without brackets.
  std::vector<uint16_t> ports;  // Up to two.
  std::string path;             // Without slashes at its ends.
};

// Whether its scheme is net, net4, net6, tcp or tcp6, so that it names no folder.
bool IsRelayUrl(std::string_view text);
// SCHEME://HOST[:PORT[:PORT]][/PATH]
Result<Url> ParseUrl(std::string_view text);
// tcp://HOST[:PORT], HOST[:PORT] or PORT, the last with the host of `defaults`.
Result<Endpoint> ParseEndpoint(std::string_view text, const Endpoint& defaults);

struct Address {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  Endpoint ToEndpoint() const;
  bool IsLoopback() const;
};

// May block, for a name.
Result<std::vector<Address>> Resolve(const Endpoint& endpoint);

}  // namespace weft::net
