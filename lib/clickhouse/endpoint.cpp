#include "clickhouse/endpoint.h"

#include <algorithm>
#include <cstdlib>

#include "base/file.h"

namespace weft::clickhouse {
namespace {

constexpr size_t kMaxCredentialsSize = 64 << 10;

std::string_view Authority(std::string_view url) {
  url.remove_prefix(url.find("://") + 3);
  return url.substr(0, url.find('/'));
}

}  // namespace

Result<std::string> CheckUrl(std::string_view url) {
  while (!url.empty() && std::isspace(static_cast<uint8_t>(url.back())) != 0) url.remove_suffix(1);
  if (url.find_first_of("@?#") != std::string_view::npos) {
    return Fail(
        "ClickHouse's URL cannot hold a user, a password or parameters, which others could see; "
        "set CLICKHOUSE_USER and CLICKHOUSE_PASSWORD, or give --credentials FILE and --database");
  }
  std::string checked(url);
  if (url.find("://") == std::string_view::npos) {
    const bool is_bare = url.ends_with(']') || url.find_first_of(":/") == std::string_view::npos;
    checked = fmt::format("http://{}{}", url, is_bare && !url.empty() ? ":8123" : "");
  }
  const auto is_odd = [](uint8_t c) { return c <= ' ' || c == 0x7f; };
  if (!(checked.starts_with("http://") || checked.starts_with("https://")) ||
      Authority(checked).empty() || std::ranges::any_of(checked, is_odd)) {
    return Fail("ClickHouse's URL must be like http://HOST:8123 or https://HOST:8443");
  }
  while (checked.ends_with('/')) checked.pop_back();
  return checked;
}

bool IsLoopback(std::string_view url) {
  const std::string_view authority = Authority(url);
  const std::string_view host = authority.substr(0, authority.find(':'));
  return host == "localhost" || authority.starts_with("[::1]") ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == host.npos);
}

Result<Credentials> ParseCredentials(std::string_view text, std::string_view name) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  Credentials found;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t")));
    if (line.empty() || line.starts_with('#')) continue;
    const size_t colon = line.find(':');
    if (colon == 0 || colon == line.npos || !found.user.empty() || line.find('\0') != line.npos) {
      found = {};
      break;
    }
    found = {std::string(line.substr(0, colon)), std::string(line.substr(colon + 1))};
  }
  if (found.user.empty()) return Fail("{} must have one line, of the form USER:PASSWORD", name);
  return found;
}

Result<Credentials> FindCredentials(const std::string& file) {
  if (!file.empty()) {
    WEFT_TRY_VALUE(text, ReadFile(file, kMaxCredentialsSize));
    return ParseCredentials(text, file);
  }
  const char* user = std::getenv("CLICKHOUSE_USER");
  const char* password = std::getenv("CLICKHOUSE_PASSWORD");
  Credentials found{user != nullptr ? user : "", password != nullptr ? password : ""};
  if (found.user.empty() && !found.password.empty()) found.user = "default";
  return found;
}

}  // namespace weft::clickhouse
