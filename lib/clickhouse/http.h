// One HTTP request, by libcurl.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "clickhouse/endpoint.h"

namespace weft::clickhouse {

struct Request {
  std::string parameters;  // Already escaped.
  std::string_view body;
  // Of each part of the answer. After one that is not, only enough for a message is read.
  bool (*is_expected)(std::string_view part) = nullptr;
  uint64_t silence_limit = 0;                   // Nanoseconds, or 0 for none.
  const std::atomic<bool>* stopping = nullptr;  // Ends the request once it is true.
};

struct Reply {
  long status = 0;  // 0 if none came.
  std::string body;
  std::string fault;  // Why it is not whole, if it is not. The server may still have done the work.
};

// An error is one that no second try would mend, such as a certificate that is not trusted.
// The request is sent at most once: it has a connection of its own, since libcurl would repeat it
// unasked if one that it had used before broke.
Result<Reply> Post(const Endpoint& endpoint, const Request& request);

std::string EscapeForUrl(std::string_view text);

}  // namespace weft::clickhouse
