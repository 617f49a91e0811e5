#include "analysis/trace_time.h"

#include <algorithm>
#include <charconv>
#include <ctime>
#include <optional>

#include "base/units.h"

namespace weft::analysis {
namespace {

constexpr int64_t kSecond = 1'000'000'000;

bool TakeOneOf(std::string_view& text, std::string_view set) {
  if (text.empty() || set.find(text[0]) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

bool TakeDigits(std::string_view& text, size_t count, int limit, int& number) {
  const std::string_view digits = text.substr(0, count);
  if (digits.size() < count || digits[0] == '-' ||
      std::from_chars(digits.data(), digits.data() + digits.size(), number).ptr !=
          std::to_address(digits.end())) {
    return false;
  }
  text.remove_prefix(count);
  return number <= limit;
}

bool TakeDate(std::string_view& text, tm& parts) {
  // Years beyond these do not fit in 64 bits of nanoseconds.
  if (!TakeDigits(text, 4, 2200, parts.tm_year) || parts.tm_year < 1700) return false;
  TakeOneOf(text, "-");
  if (!TakeDigits(text, 2, 12, parts.tm_mon)) return false;
  TakeOneOf(text, "-");
  if (!TakeDigits(text, 2, 31, parts.tm_mday)) return false;
  parts.tm_year -= 1900;
  --parts.tm_mon;
  tm normal{.tm_mday = parts.tm_mday, .tm_mon = parts.tm_mon, .tm_year = parts.tm_year};
  timegm(&normal);
  return normal.tm_mon == parts.tm_mon;
}

bool TakeClock(std::string_view& text, tm& parts, int64_t& nanos) {
  if (!TakeDigits(text, 2, 24, parts.tm_hour)) return false;
  TakeOneOf(text, ":");
  if (!TakeDigits(text, 2, 59, parts.tm_min)) return false;
  const bool has_seconds = TakeOneOf(text, ":") || (!text.empty() && std::isdigit(text[0]) != 0);
  if (has_seconds && !TakeDigits(text, 2, 60, parts.tm_sec)) return false;
  if (has_seconds && TakeOneOf(text, ".,")) {
    int digit = 0;
    for (int64_t worth = kSecond / 10; TakeDigits(text, 1, 9, digit); worth /= 10) {
      nanos += digit * worth;
    }
  }
  return true;
}

// Nanoseconds since the Unix epoch.
std::optional<int64_t> ParseIsoTime(std::string_view text, time_t same_day) {
  tm parts{};
  int64_t nanos = 0;
  const bool has_date = text.find(':') != 2;
  if (has_date && !TakeDate(text, parts)) return std::nullopt;
  if ((!has_date || TakeOneOf(text, "Tt ")) && !TakeClock(text, parts, nanos)) return std::nullopt;

  TakeOneOf(text, " ");
  std::optional<int> zone;
  const int sign = text.starts_with('-') ? -1 : 1;
  if (TakeOneOf(text, "Zz")) {
    zone = 0;
  } else if (TakeOneOf(text, "+-")) {
    int hours = 0;
    int minutes = 0;
    if (!TakeDigits(text, 2, 23, hours)) return std::nullopt;
    TakeOneOf(text, ":");
    if (!text.empty() && !TakeDigits(text, 2, 59, minutes)) return std::nullopt;
    zone = sign * (hours * 3600 + minutes * 60);
  }
  if (!text.empty()) return std::nullopt;

  if (!has_date) {
    tm day{};
    same_day += zone.value_or(0);
    zone ? gmtime_r(&same_day, &day) : localtime_r(&same_day, &day);
    parts.tm_year = day.tm_year;
    parts.tm_mon = day.tm_mon;
    parts.tm_mday = day.tm_mday;
  }
  parts.tm_isdst = -1;
  return (zone ? timegm(&parts) - *zone : mktime(&parts)) * kSecond + nanos;
}

}  // namespace

Result<uint64_t> ParseTraceTime(std::string_view text, const Catalog& catalog) {
  if (text.starts_with('+')) {
    WEFT_TRY_VALUE(after_start, ParseDuration(text.substr(1)));
    return catalog.start_time + after_start;
  }
  if (const Result<uint64_t> before_end = ParseDuration(text)) {
    return catalog.end_time - std::min(*before_end, catalog.end_time);
  }
  const auto start = static_cast<int64_t>(catalog.start_time + catalog.epoch_offset);
  const std::optional<int64_t> wall = ParseIsoTime(text, start / kSecond);
  if (!wall) {
    return Fail(
        "'{}' is not a time; write 2s (before the end), +2s (after the start) or "
        "2026-03-01T14:05:09Z",
        text);
  }
  return *wall > catalog.epoch_offset ? static_cast<uint64_t>(*wall) - catalog.epoch_offset : 0;
}

std::string FormatWallTime(uint64_t time, const Catalog& catalog) {
  const uint64_t wall = time + catalog.epoch_offset;
  const auto seconds = static_cast<time_t>(wall / kSecond);
  tm parts{};
  gmtime_r(&seconds, &parts);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}Z", parts.tm_year + 1900,
                     parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
                     wall % kSecond);
}

void AppendSeconds(std::string& out, uint64_t nanos, size_t width) {
  char text[32];
  char* const point = std::to_chars(text, text + 20, nanos / kSecond).ptr;
  // The leading 1 keeps the zeros, and the point takes its place.
  const size_t size = std::to_chars(point, point + 10, kSecond + nanos % kSecond).ptr - text;
  *point = '.';
  if (width > size) out.append(width - size, ' ');
  out.append(text, size);
}

}  // namespace weft::analysis
