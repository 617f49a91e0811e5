#include "net/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <algorithm>
#include <ctime>

namespace weft::net {
namespace {

// Many records go out in one system call, and still fit in the cache.
constexpr size_t kMaxEncryptedAtOnce = 256 << 10;
// AES-GCM is safe for some 24 million records under one key, and OpenSSL never changes it unasked.
constexpr uint64_t kRecordsPerKey = 1 << 16;

tl::unexpected<Error> Closed() { return tl::unexpected(Error{"the connection was closed", EPIPE}); }

tl::unexpected<Error> SocketFailure() { return tl::unexpected(Error{std::strerror(errno), errno}); }

bool WouldWait() { return errno == EAGAIN || errno == EINTR; }

// OpenSSL appends its records to a string, so none of its writes has to be repeated.
BIO* NewAppender(std::string& out) {
  static BIO_METHOD* const kMethod = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "appender");
    BIO_meth_set_write(method, [](BIO* bio, const char* data, int size) {
      static_cast<std::string*>(BIO_get_data(bio))->append(data, size);
      return size;
    });
    BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return method;
  }();
  BIO* bio = BIO_new(kMethod);
  if (bio != nullptr) {
    BIO_set_data(bio, &out);
    BIO_set_init(bio, 1);
  }
  return bio;
}

Result<ScopedFd> Connect(const Address& address, const Patience& patience) {
  ScopedFd fd(socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd || (connect(fd.get(), address.get(), address.size) != 0 && errno != EINPROGRESS)) {
    return SocketFailure();
  }
  WEFT_TRY(Await(fd.get(), POLLOUT, patience));
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(fd.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  // Retries to a free port of this machine can connect to themselves, and keep the relay from it.
  if (Address own; error == 0 && getsockname(fd.get(), own.get(), &own.size) == 0 &&
                   own.ToEndpoint().Text() == address.ToEndpoint().Text()) {
    error = ECONNREFUSED;
  }
  errno = error;
  if (error != 0) return SocketFailure();
  return fd;
}

}  // namespace

uint64_t Now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

Result<> Await(int fd, short events, const Patience& patience) {
  for (;;) {
    const uint64_t left = patience.deadline - std::min(patience.deadline, Now());
    pollfd watched[] = {{fd, events, 0}, {patience.cancel_fd, POLLIN, 0}};
    poll(watched, 2,
         static_cast<int>(std::min<uint64_t>(left / 1'000'000, 60'000) + (left > 0 ? 1 : 0)));
    if (watched[1].revents != 0) return tl::unexpected(Error{"it was cancelled", ECANCELED});
    if (watched[0].revents != 0) return {};
    if (left == 0) return tl::unexpected(Error{"there was no answer in time", ETIMEDOUT});
  }
}

Connection::Connection(ScopedFd fd) : fd_(std::move(fd)) {
  const int on = 1;
  setsockopt(fd_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Connection::~Connection() { SSL_free(tls_); }

Result<std::unique_ptr<Connection>> Connection::Open(const Endpoint& endpoint,
                                                     const Patience& patience) {
  WEFT_TRY_VALUE(addresses, Resolve(endpoint));
  Error error;
  for (size_t i = 0; i < addresses.size(); ++i) {
    // An address that never answers leaves time for the others.
    const uint64_t now = Now();
    const uint64_t share =
        (patience.deadline - std::min(patience.deadline, now)) / (addresses.size() - i);
    Result<ScopedFd> fd = Connect(addresses[i], {now + share, patience.cancel_fd});
    if (fd) return std::make_unique<Connection>(std::move(*fd));
    if (error.system_code != ECONNREFUSED) error = fd.error();
  }
  return tl::unexpected(error);
}

Result<> Connection::StartTls(const TlsContext& context, const std::string& host) {
  tls_ = SSL_new(context.get());
  if (tls_ == nullptr) return Fail("cannot start TLS: {}", TakeTlsError());
  SSL_set_bio(tls_, BIO_new_socket(fd_.get(), BIO_NOCLOSE), NewAppender(unsent_));
  if (host.empty()) {
    SSL_set_accept_state(tls_);
    return {};
  }
  SSL_set_connect_state(tls_);
  SSL_set_hostflags(tls_, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // Certificates have neither an address's zone nor a name's final dot.
  std::string name = host.substr(0, host.find('%'));
  if (name.ends_with('.')) name.pop_back();
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls_), name.c_str()) == 1) return {};
  // To OpenSSL, an empty name means any, and one that starts with a dot any in that domain.
  if (name.empty() || name.starts_with('.') || SSL_set1_host(tls_, name.c_str()) != 1 ||
      SSL_set_tlsext_host_name(tls_, name.c_str()) != 1) {
    return Fail("a certificate cannot be checked for the name '{}'", host);
  }
  return {};
}

// Success means that more must come first.
Result<> Connection::TlsFailure(int status) {
  const int code = errno;
  const int kind = SSL_get_error(tls_, status);
  if (kind == SSL_ERROR_WANT_READ) return {};
  if (kind == SSL_ERROR_ZERO_RETURN || (kind == SSL_ERROR_SYSCALL && code == 0)) return Closed();
  errno = code;
  if (kind == SSL_ERROR_SYSCALL) return SocketFailure();
  const int reason = ERR_GET_REASON(ERR_peek_error());
  const std::string cause = TakeTlsError();
  const bool is_server = SSL_is_server(tls_) != 0;
  if (const long verdict = SSL_get_verify_result(tls_); verdict != X509_V_OK) {
    const bool is_name =
        verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
    return Fail("its certificate is refused: {}; {}", X509_verify_cert_error_string(verdict),
                is_name ? "use a name that the certificate has, in the URL or with --tls-name"
                        : "check it against --tls-ca");
  }
  switch (reason) {
    case SSL_R_WRONG_VERSION_NUMBER:
      if (is_server) break;
      return Fail(
          "it does not use TLS; start it with --tls-cert, or leave out the TLS options here");
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
      return Fail("it has no client certificate; it needs --tls-cert and --tls-key");
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
      return Fail("it needs a client certificate; give --tls-cert and --tls-key");
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
      return Fail("it does not accept our certificate ({}); check --tls-cert against its --tls-ca",
                  cause);
    case SSL_R_UNSUPPORTED_PROTOCOL:
      return Fail("it does not offer TLS 1.3");
    default:
      break;
  }
  return Fail("TLS failed: {}", cause);
}

Result<bool> Connection::Handshake() {
  ERR_clear_error();
  errno = 0;
  const int status = SSL_do_handshake(tls_);
  const Result<> going = status == 1 ? Result<>() : TlsFailure(status);
  const Result<> flushed = Flush();  // An alert, too.
  WEFT_TRY(going);
  WEFT_TRY(flushed);
  return status == 1;
}

Result<size_t> Connection::Read(std::span<uint8_t> to) {
  if (tls_ == nullptr) {
    const ssize_t count = recv(fd_.get(), to.data(), to.size(), 0);
    if (count == 0) return Closed();
    if (count < 0 && !WouldWait()) return SocketFailure();
    return std::max<ssize_t>(count, 0);
  }
  size_t done = 0;
  ERR_clear_error();
  while (done < to.size() && !read_error_) {
    size_t count = 0;
    errno = 0;
    if (SSL_read_ex(tls_, &to[done], to.size() - done, &count) != 1) {
      if (const Result<> going = TlsFailure(0); !going) read_error_ = going.error();
      break;
    }
    done += count;
  }
  if (done == 0 && read_error_) return tl::unexpected(*read_error_);
  return done;
}

Result<size_t> Connection::Write(Bytes bytes) {
  WEFT_TRY(Flush());
  if (unsent_bytes() > 0) return 0;
  if (tls_ == nullptr) {
    const ssize_t count = send(fd_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && !WouldWait()) return SocketFailure();
    return std::max<ssize_t>(count, 0);
  }
  const size_t count = std::min(bytes.size(), kMaxEncryptedAtOnce);
  WEFT_TRY(Queue({reinterpret_cast<const char*>(bytes.data()), count}));
  WEFT_TRY(Flush());
  return count;
}

Result<> Connection::Queue(std::string_view bytes) {
  if (sent_ > unsent_.size() / 2) unsent_.erase(0, std::exchange(sent_, 0));
  if (tls_ == nullptr) {
    unsent_ += bytes;
    return {};
  }
  ERR_clear_error();
  if (records_ >= kRecordsPerKey && SSL_key_update(tls_, SSL_KEY_UPDATE_NOT_REQUESTED) == 1)
    records_ = 0;
  records_ += (bytes.size() + SSL3_RT_MAX_PLAIN_LENGTH - 1) / SSL3_RT_MAX_PLAIN_LENGTH;
  if (size_t count = 0; SSL_write_ex(tls_, bytes.data(), bytes.size(), &count) != 1)
    return Fail("TLS failed: {}", TakeTlsError());
  return {};
}

Result<> Connection::Flush() {
  if (unsent_bytes() == 0) return {};
  const ssize_t count = send(fd_.get(), &unsent_[sent_], unsent_bytes(), MSG_NOSIGNAL);
  if (count < 0 && !WouldWait()) return SocketFailure();
  sent_ += std::max<ssize_t>(count, 0);
  if (unsent_bytes() == 0) unsent_.erase(0, std::exchange(sent_, 0));
  return {};
}

Result<> Connection::Send(std::string_view bytes, const Patience& patience) {
  if (!bytes.empty()) WEFT_TRY(Queue(bytes));
  for (;;) {
    WEFT_TRY(Flush());
    if (unsent_bytes() == 0) return {};
    WEFT_TRY(Await(fd(), POLLOUT, patience));
  }
}

Result<> Connection::Receive(std::span<uint8_t> to, const Patience& patience) {
  while (!to.empty()) {
    WEFT_TRY_VALUE(count, Read(to));
    if (count == 0) WEFT_TRY(Await(fd(), POLLIN, patience));
    to = to.subspan(count);
  }
  return {};
}

}  // namespace weft::net
