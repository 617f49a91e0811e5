#include <weft/notify.h>

#include <new>

#include "control/connection.h"

struct weft_notifications {
  weft::control::Connection connection;
  std::string line;
};

namespace {

constexpr int kAnswerTimeoutMs = 30'000;

int CodeOf(const weft::Error& error) { return error.system_code != 0 ? error.system_code : EACCES; }

// The protocol's own encoder is left out, to keep this library small.
weft::Result<weft::control::Connection> Subscribe() {
  WEFT_TRY_VALUE(connection, weft::control::Connection::Open());
  WEFT_TRY(connection.Send(R"({"version":1,"command":"watch"})"));
  WEFT_TRY_VALUE(answer, connection.Receive(kAnswerTimeoutMs));
  if (!answer) return tl::unexpected(weft::Error{"", ETIMEDOUT});
  if (!answer->starts_with(R"({"status":"done")")) return tl::unexpected(weft::Error{"", EBUSY});
  return std::move(connection);
}

}  // namespace

weft_notifications* weft_notifications_open() try {
  weft::Result<weft::control::Connection> connection = Subscribe();
  if (connection) return new weft_notifications{std::move(*connection)};
  errno = CodeOf(connection.error());
  return nullptr;
} catch (const std::bad_alloc&) {
  errno = ENOMEM;
  return nullptr;
}

int weft_notifications_next(weft_notifications* notifications, int timeout_ms,
                            const char** json) try {
  weft::Result<std::optional<std::string>> line = notifications->connection.Receive(timeout_ms);
  if (!line) {
    errno = CodeOf(line.error());
    return -1;
  }
  if (!*line) return 0;
  notifications->line = std::move(**line);
  *json = notifications->line.c_str();
  return 1;
} catch (const std::bad_alloc&) {
  errno = ENOMEM;
  return -1;
}

int weft_notifications_fd(const weft_notifications* notifications) {
  return notifications->connection.fd();
}

void weft_notifications_close(weft_notifications* notifications) { delete notifications; }
