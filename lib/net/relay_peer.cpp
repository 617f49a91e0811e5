#include "net/relay_peer.h"

#include <poll.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/terminal_text.h"
#include "store/store.h"

namespace weft::net {
namespace {

Result<wire::Message> ReceiveMessage(Connection& connection, const Patience& patience) {
  std::vector<uint8_t> frame(wire::kFrameHeaderSize);
  WEFT_TRY(connection.Receive(frame, patience));
  const size_t size = wire::FrameSizeUnchecked(frame.data());
  if (size > wire::kMaxHandshakeMessage) return Fail("its answer is over the limit on size");
  frame.resize(size);
  WEFT_TRY(connection.Receive(std::span(frame).subspan(wire::kFrameHeaderSize), patience));
  WEFT_TRY_VALUE(message, wire::DecodeMessage({frame}));
  if (const auto* refusal = std::get_if<wire::Refusal>(&message)) {
    return Fail("refused: {}", Printable(refusal->text));
  }
  if (!std::holds_alternative<wire::Accept>(message) &&
      !std::holds_alternative<wire::Welcome>(message)) {
    return Fail("its answer is out of turn");
  }
  return message;
}

}  // namespace

Result<RelayAddress> ParseRelayAddress(const RelayTarget& target) {
  RelayAddress address;
  if (target.url.empty()) {
    if (target.control_url.empty() || target.data_url.empty()) {
      return Fail("a relay needs one URL, or both a control URL and a data URL");
    }
    WEFT_TRY_VALUE(url, ParseUrl(target.control_url));
    WEFT_TRY_VALUE(control, ParseEndpoint(target.control_url, {"", wire::kControlPort}));
    WEFT_TRY_VALUE(data, ParseEndpoint(target.data_url, {control.host, wire::kDataPort}));
    address = {control, data, url.path};
  } else {
    WEFT_TRY_VALUE(url, ParseUrl(target.url));
    address = {{url.host, url.ports.empty() ? wire::kControlPort : url.ports[0]},
               {url.host, url.ports.size() < 2 ? wire::kDataPort : url.ports[1]},
               url.path};
  }
  if (!address.path.empty()) WEFT_TRY(store::CheckSubfolder(address.path));
  return address;
}

Result<> CheckFilesLast(const RelayTarget& target) {
  for (const std::string& path :
       {target.tls_ca, target.tls_cert, target.tls_key, target.token_file}) {
    if (struct stat status{}; stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
      return Fail("{} is not a regular file, and the daemon must read it for each connection",
                  path);
  }
  return {};
}

Result<RelayPeer> RelayPeer::Create(const RelayTarget& target, const std::string& session) {
  static const std::string kSnapshotKey = NewSecret();
  WEFT_TRY(store::CheckName(session));
  WEFT_TRY_VALUE(address, ParseRelayAddress(target));
  utsname names{};
  uname(&names);
  RelayPeer peer;
  peer.target_ = target;
  peer.address_ = address;
  peer.hello_ = {.session_id = NewSecret(),
                 .folder_key = target.is_snapshot
                                   ? Digest(kSnapshotKey + address.control.Text() + session)
                                   : "",
                 .host = store::CheckName(names.nodename) ? names.nodename : "unnamed",
                 .name = session,
                 .path = address.path,
                 .live_timer_us = target.live_timer_us,
                 .budget = target.resend_budget};
  WEFT_TRY(peer.LoadSecrets());
  return peer;
}

Result<> RelayPeer::LoadSecrets() {
  const RelayTarget& t = target_;
  if (t.tls || !(t.tls_ca + t.tls_cert + t.tls_key + t.tls_name).empty()) {
    WEFT_TRY_VALUE(tls, ClientTls({t.tls_ca, t.tls_cert, t.tls_key}));
    tls_ = std::move(tls);
  }
  if (!t.token_file.empty()) {
    WEFT_TRY_VALUE(tokens, ReadTokens(t.token_file));
    hello_.token = tokens[0];
  }
  return {};
}

// The token waits for the relay's Accept, so that one who forgets the TLS options does not show it.
Result<std::unique_ptr<Connection>> RelayPeer::Open(wire::Port port,
                                                    const Patience& patience) const {
  const Endpoint& endpoint = port == wire::Port::kControl ? address_.control : address_.data;
  WEFT_TRY_VALUE(connection, Connection::Open(endpoint, patience));
  if (tls_) {
    WEFT_TRY(
        connection->StartTls(tls_, target_.tls_name.empty() ? endpoint.host : target_.tls_name));
    for (;;) {
      WEFT_TRY_VALUE(is_done, connection->Handshake());
      if (is_done) break;
      WEFT_TRY(connection->Send("", patience));
      WEFT_TRY(Await(connection->fd(), POLLIN, patience));
    }
  }
  // If this fails, what has come already says why.
  static_cast<void>(connection->Send(wire::Greeting(port), patience));
  uint8_t greeting[wire::kGreetingSize];
  WEFT_TRY(connection->Receive(greeting, patience));
  WEFT_TRY(wire::CheckGreeting(greeting, port, "it"));
  WEFT_TRY(ReceiveMessage(*connection, patience));
  return std::move(connection);
}

Result<wire::Message> RelayPeer::Ask(Connection& connection, const wire::Message& message,
                                     const Patience& patience) {
  WEFT_TRY(connection.Send(wire::EncodeFrame(message), patience));
  return ReceiveMessage(connection, patience);
}

Error RelayPeer::Blame(wire::Port port, const Error& error) const {
  const Endpoint& endpoint = port == wire::Port::kControl ? address_.control : address_.data;
  return {fmt::format("the relay at {}: {}{}", endpoint.Text(), error.message,
                      error.system_code == ECONNREFUSED ? "; is weft-relayd listening there?" : ""),
          error.system_code};
}

std::string RelayPeer::Url(std::string_view folder) const {
  return fmt::format("net://{}:{}/{}", address_.control.Text(), address_.data.port, folder);
}

Result<> RelayPeer::Check() const {
  const Patience patience{Now() + target_.timeout};
  wire::Hello hello = hello_;
  hello.is_check = true;
  for (const wire::Port port : {wire::Port::kControl, wire::Port::kData}) {
    const auto connection = Open(port, patience);
    if (!connection) return tl::unexpected(Blame(port, connection.error()));
    const Result<wire::Message> answer = Ask(
        **connection, port == wire::Port::kControl ? wire::Message(hello) : wire::Join{hello.token},
        patience);
    if (!answer) return tl::unexpected(Blame(port, answer.error()));
  }
  return {};
}

Result<> CheckRelay(const RelayTarget& target, const std::string& session) {
  WEFT_TRY(CheckFilesLast(target));
  WEFT_TRY_VALUE(peer, RelayPeer::Create(target, session));
  return peer.Check();
}

}  // namespace weft::net
