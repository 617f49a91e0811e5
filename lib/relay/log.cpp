#include "relay/log.h"

#include <poll.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>
#include <utility>

#include <fmt/core.h>

#include "base/terminal_text.h"

namespace weft::relay {
namespace {

constexpr int kRefusalsEachSecond = 5;  // Of one cause, so that it does not hide the others.
constexpr size_t kCausesEachSecond = 20;

uint64_t dropped_lines = 0;

}  // namespace

void Log(std::string_view text) {
  static const bool kHasJournal = std::getenv("JOURNAL_STREAM") != nullptr;
  std::string start;
  if (!kHasJournal) {
    const time_t now = time(nullptr);
    tm parts{};
    char stamp[40];
    start.assign(stamp,
                 strftime(stamp, sizeof stamp, "%FT%T%z weft-relayd: ", localtime_r(&now, &parts)));
  }
  std::string line = start + Printable(text).substr(0, PIPE_BUF - 200) + "\n";
  if (dropped_lines > 0)
    line.insert(0, fmt::format("{}lines left out: {}\n", start, dropped_lines));
  pollfd output{STDERR_FILENO, POLLOUT, 0};
  const bool is_written =
      poll(&output, 1, 0) == 1 && write(STDERR_FILENO, line.data(), line.size()) > 0;
  dropped_lines = is_written ? 0 : dropped_lines + 1;
}

void LogRefusal(std::string_view whom, const std::string& cause) {
  static time_t second = 0;
  static std::map<std::string, int> counts;
  if (const time_t now = time(nullptr); std::exchange(second, now) != now) counts.clear();
  if ((counts.size() < kCausesEachSecond || counts.contains(cause)) &&
      ++counts[cause] <= kRefusalsEachSecond) {
    Log(fmt::format("refused {}: {}", whom, cause));
  } else {
    ++dropped_lines;
  }
}

}  // namespace weft::relay
