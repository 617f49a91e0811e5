// TLS 1.3, tokens and secrets: all that needs OpenSSL, apart from a connection's bytes.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

struct ssl_ctx_st;

namespace weft::net {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

struct TlsFiles {
  std::string ca;  // A client without one trusts the system's. A server without one asks for none.
  std::string cert;
  std::string key;  // The certificate's own file, if empty.
};

Result<TlsContext> ClientTls(const TlsFiles& files);
Result<TlsContext> ServerTls(const TlsFiles& files);
// Why OpenSSL's last call on this thread failed.
std::string TakeTlsError();

// One a line. Blank lines, lines that start with # and spaces around a token are ignored.
Result<std::vector<std::string>> ReadTokens(const std::string& path);
// In hex. Comparing these, and not the secrets, gives nothing away by its timing.
std::string Digest(std::string_view secret);
std::string NewSecret();

}  // namespace weft::net
