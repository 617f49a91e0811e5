// A sender's way to its relay, up to the end of the handshakes.
#pragma once

#include <memory>
#include <string>

#include "net/connection.h"
#include "net/relay.h"
#include "wire/messages.h"

namespace weft::net {

struct RelayAddress {
  Endpoint control;
  Endpoint data;
  std::string path;
};

Result<RelayAddress> ParseRelayAddress(const RelayTarget& target);
// Fails if a token or certificate comes through a pipe, and so cannot be read a second time.
Result<> CheckFilesLast(const RelayTarget& target);

class RelayPeer {
 public:
  static constexpr size_t kMaxAnswer = size_t{4} << 20;

  static Result<RelayPeer> Create(const RelayTarget& target, const std::string& session);

  // Reads the token and the certificates, which may have been renewed.
  Result<> LoadSecrets();
  // Connects to both ports, to see whether the session would be let in.
  Result<> Check() const;
  Result<std::unique_ptr<Connection>> Open(wire::Port port, const Patience& patience) const;
  // Sends `message`, and returns the answer, unless that is a Refusal.
  static Result<wire::Message> Ask(Connection& connection, const wire::Message& message,
                                   const Patience& patience);
  // Adds to an error whom it concerns.
  Error Blame(wire::Port port, const Error& error) const;

  // The URL of a folder under the relay's own.
  std::string Url(std::string_view folder) const;
  const wire::Hello& hello() const { return hello_; }
  const RelayTarget& target() const { return target_; }

 private:
  RelayTarget target_;
  RelayAddress address_;
  TlsContext tls_;
  wire::Hello hello_;
};

}  // namespace weft::net
