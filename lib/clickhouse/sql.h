// Values on their way into SQL, and back out of its answers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace weft::clickhouse {

// A string literal that holds exactly these bytes. Every text enters SQL through this.
std::string Quote(std::string_view text);

// Whether it can name a database without quoting.
bool IsPlainName(std::string_view name);

// `column IN (...)`, for any number of numbers.
template <typename Numbers>
std::string In(std::string_view column, const Numbers& numbers) {
  if (std::empty(numbers)) return "(0 = 1)";
  return fmt::format("({} IN ({}))", column, fmt::join(numbers, ","));
}

// Whether the text `expression` matches `pattern`, in which `*` stands for any run of bytes and a
// backslash quotes the next byte.
std::string Matches(std::string_view expression, std::string_view pattern);
bool EndsInWildcard(std::string_view pattern);

// The answer to a SELECT whose columns are integers, or texts in hex(). So no value can look like
// an error message, which a server may send after some rows.
class Rows {
 public:
  explicit Rows(std::string lines) : lines_(std::move(lines)) {}

  static bool CanHold(std::string_view part);
  static bool IsWellFormed(std::string_view lines);

  // Moves to the next row, or to the first.
  bool Next();
  // These take the row's next column. A negative number wraps around.
  uint64_t Number();
  std::string Text();

 private:
  std::string_view Column();

  std::string lines_;
  size_t at_ = 0;
  size_t next_line_ = 0;
};

}  // namespace weft::clickhouse
