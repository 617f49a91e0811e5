// Buffered output that knows whether it goes to a terminal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace weft::analysis {

enum class Style : uint8_t { kHeading, kName, kQuiet, kWarning };

// The columns that UTF-8 text takes, leaving out colour codes.
size_t DisplayWidth(std::string_view text);

// Takes `spare` columns out of a table, in that order, until a name fits after them on the screen.
void DropColumns(std::vector<std::string>& columns, const std::vector<std::string>& spare,
                 size_t column_width, size_t screen_width);

class TextOutput {
 public:
  struct Settings {
    bool color = false;
    size_t width = 0;  // Longer lines are cut to this. 0 for no limit.
  };

  // Colour and width for `fd`: none unless it is a terminal. NO_COLOR and TERM=dumb are honoured.
  static Settings Detect(int fd);

  TextOutput(int fd, Settings settings) : fd_(fd), settings_(settings) {}

  // Append the current line here, and then call EndLine.
  std::string& text() { return text_; }
  void Append(std::string_view text, Style style);
  void AppendRight(std::string_view text, size_t width);
  void EndLine();
  void Line(std::string_view text) {
    text_ += text;
    EndLine();
  }

  void Flush();
  // False once a write has failed, or the pipe has closed. Further output is dropped.
  bool is_open() const { return !error_; }
  // Flushes. A closed pipe is no error.
  Result<> Finish();

  const Settings& settings() const { return settings_; }

 private:
  void CutLine();

  int fd_;
  Settings settings_;
  std::string text_;
  size_t line_start_ = 0;
  std::optional<Error> error_;
};

}  // namespace weft::analysis
