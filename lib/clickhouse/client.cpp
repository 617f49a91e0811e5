#include "clickhouse/client.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <optional>
#include <random>
#include <thread>

#include "base/units.h"
#include "clickhouse/http.h"

namespace weft::clickhouse {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint64_t kFirstDelay = 100'000'000;
constexpr uint64_t kLongestDelay = 10'000'000'000;
constexpr uint64_t kBetweenReports = 60'000'000'000;
constexpr size_t kMaxMessageSize = 600;
// A server's own limit is 256 KiB, which a read-only user cannot raise.
constexpr size_t kLongStatement = 240 << 10;

// ClickHouse's error codes.
constexpr int kWrongCredentials[] = {192, 193, 194, 195, 516};
constexpr int kNotAllowed[] = {164, 291, 392, 452, 497};
constexpr int kWrongStatement[] = {6,  10, 16, 36, 42, 43,  44,  46,  47,  48,
                                   53, 60, 62, 70, 81, 115, 167, 168, 170, 306};
constexpr int kTooLargeToDrop[] = {359, 405};

bool Has(std::span<const int> codes, int code) { return std::ranges::count(codes, code) > 0; }

bool IsEmpty(std::string_view text) { return text.empty(); }

uint64_t NanosSince(Clock::time_point start) {
  return std::chrono::nanoseconds(Clock::now() - start).count();
}

// What a server has said, on one line, without its stack trace.
std::string Gist(std::string_view text, const std::string& password) {
  // A newer server frames an error that follows rows: its last lines are a length and a marker.
  if (const size_t marker = text.find("\r\n__exception__"); marker != text.npos && marker > 0)
    text = text.substr(0, text.rfind('\n', marker));
  for (const std::string_view end : {", e.what() =", "Stack trace"}) {
    text = text.substr(0, text.find(end));
  }
  constexpr std::string_view kStart = "Exception: ";
  if (const size_t start = text.find(kStart); start != text.npos) {
    text.remove_prefix(start + kStart.size());
  }
  std::string gist(text.substr(0, kMaxMessageSize + password.size()));
  for (size_t at = 0; !password.empty() && (at = gist.find(password, at)) != gist.npos; at += 3) {
    gist.replace(at, password.size(), "***");
  }
  gist.resize(std::min(gist.size(), kMaxMessageSize));
  std::ranges::replace_if(gist, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  gist.erase(gist.find_last_not_of(" .") + 1);
  return gist;
}

// For what a proxy on the way says.
const char* AdviceFor(long status) {
  if (status / 100 == 3) return "a redirect is not followed, so give the URL that it leads to";
  if (status == 407) return "put the proxy's user and password in http_proxy or https_proxy";
  if (status == 413) return "let the proxy in front of it take requests of 64 MiB";
  return nullptr;
}

struct Trouble {
  std::string message;
  bool may_pass = false;
};

std::optional<Trouble> Judge(const Endpoint& endpoint, const Reply& reply, bool has_rows) {
  const bool is_expected = has_rows ? Rows::IsWellFormed(reply.body) : reply.body.empty();
  if (reply.status == 200 && reply.fault.empty() && is_expected) return std::nullopt;
  const std::string server = "ClickHouse at " + endpoint.url;
  std::string_view body = reply.body;
  int code = 0;
  if (const size_t start = body.find("Code: "); start != body.npos) {
    body.remove_prefix(start);
    std::from_chars(body.data() + 6, body.data() + body.size(), code);
  }
  const std::string gist = Gist(body, endpoint.credentials.password);
  if (reply.status == 401 || Has(kWrongCredentials, code)) {
    return Trouble{fmt::format(
        "{} refused the user or the password: {}; set CLICKHOUSE_USER and CLICKHOUSE_PASSWORD, or "
        "give --credentials FILE",
        server, gist)};
  }
  if (reply.status == 403 || Has(kNotAllowed, code)) {
    return Trouble{fmt::format("{} does not let this user do that: {}; use another", server, gist)};
  }
  if (Has(kTooLargeToDrop, code)) {
    return Trouble{fmt::format(
        "{} will not drop a day that is so large; raise max_partition_size_to_drop in its settings",
        server)};
  }
  if (code != 0) {
    return Trouble{
        fmt::format("{} failed{}: {} (code {})", server,
                    reply.status == 200 ? " after it had begun to answer" : "", gist, code),
        !Has(kWrongStatement, code)};
  }
  if (const char* advice = AdviceFor(reply.status)) {
    return Trouble{
        fmt::format("{} answered with status {}; {}", endpoint.url, reply.status, advice)};
  }
  if (!reply.fault.empty()) {
    return Trouble{fmt::format("no whole answer from {}: {}; check that it runs, and the URL",
                               server, reply.fault),
                   true};
  }
  if (reply.status >= 500 || reply.status == 408 || reply.status == 429) {
    return Trouble{fmt::format("{} answered with status {}: {}", server, reply.status, gist), true};
  }
  return Trouble{fmt::format(
      "{} does not answer as ClickHouse does (status {}: {}); name its HTTP port, usually 8123",
      endpoint.url, reply.status, gist.substr(0, 200))};
}

}  // namespace

bool Patience::Sleep(uint64_t nanos) const {
  constexpr uint64_t kStep = 50'000'000;
  for (const auto start = Clock::now(); !is_stopping();) {
    const uint64_t slept = NanosSince(start);
    if (slept >= nanos) return true;
    std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(nanos - slept, kStep)));
  }
  return false;
}

Result<std::string> Client::Send(std::string parameters, const std::string& body, bool has_rows,
                                 const std::function<void()>& before_try) const {
  if (parameters.empty() && body.size() > kLongStatement) {
    parameters =
        fmt::format("max_query_size={0}&max_ast_elements={0}&max_expanded_ast_elements={1}",
                    2 * body.size(), 20 * body.size());
  }
  std::optional<Clock::time_point> first_failure;
  uint64_t next_report = 0;
  for (uint64_t delay = kFirstDelay;; delay = std::min(2 * delay, kLongestDelay)) {
    if (before_try) before_try();
    WEFT_TRY_VALUE(reply, Post(endpoint_, {parameters, body, has_rows ? Rows::CanHold : IsEmpty,
                                           patience_.silence_limit, patience_.stopping}));
    const std::optional<Trouble> trouble = Judge(endpoint_, reply, has_rows);
    if (!trouble) return std::move(reply.body);
    if (patience_.is_stopping()) return Fail("stopped");
    if (!trouble->may_pass || patience_.retry_for == 0) return Fail("{}", trouble->message);
    if (!first_failure) first_failure = Clock::now();
    const uint64_t waited = NanosSince(*first_failure);
    if (waited >= patience_.retry_for) {
      return Fail("gave up after {}: {}", FormatDuration(waited), trouble->message);
    }
    if (waited >= next_report && patience_.on_retry) {
      next_report = waited + kBetweenReports;
      patience_.on_retry(trouble->message);
    }
    // Spread out, so that the loaders that one outage has held up do not all come back at once.
    const uint64_t pause = delay / 2 + delay / 2 * (std::random_device()() % 1024) / 1024;
    if (!patience_.Sleep(std::min(pause, patience_.retry_for - waited))) return Fail("stopped");
  }
}

Result<Rows> Client::Select(const std::string& sql) const {
  WEFT_TRY_VALUE(lines, Send("", sql + " FORMAT TabSeparated", true, {}));
  return Rows(std::move(lines));
}

Result<> Client::Execute(const std::string& sql) const {
  WEFT_TRY(Send("", sql, false, {}));
  return {};
}

Result<> Client::Insert(const std::string& table, std::span<const Column> columns,
                        const std::string& blocks, const std::function<void()>& before_try) const {
  std::string names;
  for (const Column& column : columns) names.append(names.empty() ? "" : ",").append(column.name);
  const std::string sql = fmt::format("INSERT INTO {} ({}) FORMAT Native", table, names);
  WEFT_TRY(Send("insert_distributed_sync=1&query=" + EscapeForUrl(sql), blocks, false, before_try));
  return {};
}

}  // namespace weft::clickhouse
