// Where a server is, and who asks.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace weft::clickhouse {

struct Credentials {
  std::string user;  // Empty for none.
  std::string password;
};

struct Endpoint {
  std::string url;  // From CheckUrl, so it can be shown.
  std::string ca_file;
  Credentials credentials;
};

// Gives "host" and "host:port" a scheme. No error repeats the URL, which may hold a password.
Result<std::string> CheckUrl(std::string_view url);
bool IsLoopback(std::string_view url);

// One line, USER:PASSWORD. `name` is for errors.
Result<Credentials> ParseCredentials(std::string_view text, std::string_view name);
// From `file` or, if that is empty, CLICKHOUSE_USER and CLICKHOUSE_PASSWORD.
Result<Credentials> FindCredentials(const std::string& file);

}  // namespace weft::clickhouse
