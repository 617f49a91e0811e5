#include "sdt/process_maps.h"

#include <algorithm>
#include <charconv>

#include <fmt/format.h>

namespace weft::sdt {
namespace {

std::string_view TakeUpTo(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

uint64_t Number(std::string_view digits, int base) {
  uint64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
  return number;
}

}  // namespace

std::vector<MappedRange> ParseMaps(std::string_view text) {
  constexpr std::string_view kDeleted = " (deleted)";
  std::vector<MappedRange> ranges;
  while (!text.empty()) {
    std::string_view line = TakeUpTo(text, '\n');
    MappedRange range;
    range.begin = Number(TakeUpTo(line, '-'), 16);
    range.end = Number(TakeUpTo(line, ' '), 16);
    const std::string_view access = TakeUpTo(line, ' ');
    range.is_writable = access.find('w') != std::string_view::npos;
    range.is_code = access.find('x') != std::string_view::npos;
    range.offset = Number(TakeUpTo(line, ' '), 16);
    range.device = TakeUpTo(line, ' ');
    range.inode = Number(TakeUpTo(line, ' '), 10);
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
    if (line.ends_with(kDeleted)) line.remove_suffix(kDeleted.size());
    range.path = line;
    if (range.begin < range.end) ranges.push_back(std::move(range));
  }
  return ranges;
}

std::string MapFilesPath(pid_t thread, const MappedRange& range) {
  return fmt::format("/proc/{}/map_files/{:x}-{:x}", thread, range.begin, range.end);
}

std::vector<std::string> WaysTo(pid_t thread, const MappedRange& range) {
  return {fmt::format("/proc/{}/root{}", thread, range.path), range.path,
          fmt::format("/proc/{}/exe", thread), MapFilesPath(thread, range)};
}

}  // namespace weft::sdt
