#include "net/tls.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <random>

#include "base/file.h"

namespace weft::net {
namespace {

constexpr size_t kMaxTokenFile = 1 << 20;
constexpr size_t kMaxToken = 4096;

// Threads that are still sending must not find the library gone when the program exits.
void StartOpenSsl() { OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr); }

// OpenSSL does not say that a file is merely missing.
Result<> Load(const std::string& path, std::string_view what, int status) {
  if (status == 1) return {};
  const std::string cause = TakeTlsError();
  WEFT_TRY(OpenFile(path, O_RDONLY));
  return Fail("cannot use {} as {}: {}", path, what, cause);
}

Result<TlsContext> NewContext(const SSL_METHOD* method, const TlsFiles& files) {
  TlsContext context(SSL_CTX_new(method), SSL_CTX_free);
  SSL_CTX* const tls = context.get();
  if (tls == nullptr) return Fail("cannot start TLS: {}", TakeTlsError());
  SSL_CTX_set_min_proto_version(tls, TLS1_3_VERSION);
  SSL_CTX_set_ciphersuites(
      tls, "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384");
  // Frames and acknowledgements reveal a stream that was cut short.
  SSL_CTX_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(tls, 0);
  SSL_CTX_set_read_ahead(tls, 1);
  SSL_CTX_set_default_read_buffer_len(tls, 64 << 10);
  SSL_CTX_set_default_passwd_cb(tls, [](char*, int, int, void*) { return -1; });
  if (!files.ca.empty()) {
    WEFT_TRY(Load(files.ca, "the authorities' certificates, in PEM",
                  SSL_CTX_load_verify_file(tls, files.ca.c_str())));
  }
  if (files.cert.empty()) {
    if (!files.key.empty()) return Fail("--tls-key needs --tls-cert");
    return context;
  }
  const std::string& key = files.key.empty() ? files.cert : files.key;
  WEFT_TRY(Load(files.cert, "a certificate, in PEM",
                SSL_CTX_use_certificate_chain_file(tls, files.cert.c_str())));
  const int loaded = SSL_CTX_use_PrivateKey_file(tls, key.c_str(), SSL_FILETYPE_PEM);
  WEFT_TRY(Load(key,
                fmt::format("the key of {} (--tls-key, in PEM without a passphrase)", files.cert),
                loaded == 1 ? SSL_CTX_check_private_key(tls) : loaded));
  return context;
}

std::string Hex(Bytes bytes) {
  std::string text;
  for (const uint8_t byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

}  // namespace

std::string TakeTlsError() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "an unknown error";
}

Result<TlsContext> ClientTls(const TlsFiles& files) {
  StartOpenSsl();
  WEFT_TRY_VALUE(context, NewContext(TLS_client_method(), files));
  if (files.ca.empty()) SSL_CTX_set_default_verify_paths(context.get());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  return context;
}

Result<TlsContext> ServerTls(const TlsFiles& files) {
  StartOpenSsl();
  WEFT_TRY_VALUE(context, NewContext(TLS_server_method(), files));
  if (!files.ca.empty()) {
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  return context;
}

Result<std::vector<std::string>> ReadTokens(const std::string& path) {
  WEFT_TRY_VALUE(text, ReadFile(path, kMaxTokenFile));
  std::string_view rest = text;
  if (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
  std::vector<std::string> tokens;
  while (!rest.empty()) {
    std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t")));
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    if (line.size() > kMaxToken) return Fail("a token in {} has over {} bytes", path, kMaxToken);
    if (line.find('\0') != std::string_view::npos) {
      return Fail("{} is not text in UTF-8; make a token with: openssl rand -hex 32", path);
    }
    if (!line.empty() && !line.starts_with('#')) tokens.emplace_back(line);
  }
  if (tokens.empty()) return Fail("{} holds no token; make one with: openssl rand -hex 32", path);
  return tokens;
}

std::string Digest(std::string_view secret) {
  StartOpenSsl();
  uint8_t digest[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const uint8_t*>(secret.data()), secret.size(), digest);
  return Hex(digest);
}

std::string NewSecret() {
  std::random_device random("/dev/urandom");
  uint8_t bytes[16];
  for (uint8_t& byte : bytes) byte = random();
  return Hex(bytes);
}

}  // namespace weft::net
