// A TCP connection, with or without TLS, whose calls never wait.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/bytes.h"
#include "base/scoped_fd.h"
#include "net/address.h"
#include "net/tls.h"

struct ssl_st;

namespace weft::net {

// CLOCK_MONOTONIC, in nanoseconds.
uint64_t Now();

// For those who do wait.
struct Patience {
  uint64_t deadline = UINT64_MAX;
  int cancel_fd = -1;  // Ends the wait by being readable.
};

// `events` are poll's. `fd` may be -1.
Result<> Await(int fd, short events, const Patience& patience);

class Connection {
 public:
  // `fd` is non-blocking.
  explicit Connection(ScopedFd fd);
  Connection(const Connection&) = delete;
  ~Connection();

  // Tries each of the host's addresses.
  static Result<std::unique_ptr<Connection>> Open(const Endpoint& endpoint,
                                                  const Patience& patience);

  // As a server, or as a client of `host`. Then call Handshake until it returns true.
  Result<> StartTls(const TlsContext& context, const std::string& host = "");
  Result<bool> Handshake();

  // Returns 0 if nothing has come. The end of the stream is an error, with the code EPIPE.
  Result<size_t> Read(std::span<uint8_t> to);
  // Returns how much was taken: nothing, while earlier bytes are unsent.
  Result<size_t> Write(Bytes bytes);
  // Takes all of it, for Flush to send.
  Result<> Queue(std::string_view bytes);
  Result<> Flush();

  // These two wait.
  Result<> Send(std::string_view bytes, const Patience& patience);
  Result<> Receive(std::span<uint8_t> to, const Patience& patience);

  size_t unsent_bytes() const { return unsent_.size() - sent_; }
  int fd() const { return fd_.get(); }
  bool has_tls() const { return tls_ != nullptr; }

 private:
  Result<> TlsFailure(int status);

  ScopedFd fd_;
  ssl_st* tls_ = nullptr;
  uint64_t records_ = 0;  // Written under the present key.
  std::string unsent_;
  size_t sent_ = 0;
  std::optional<Error> read_error_;  // Which came after bytes that have been returned.
};

}  // namespace weft::net
