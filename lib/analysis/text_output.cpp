#include "analysis/text_output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/file.h"
#include "base/terminal_text.h"
#include "schema/character_width.h"

namespace weft::analysis {
namespace {

constexpr size_t kFlushSize = 60 << 10;
constexpr std::string_view kStyleCodes[] = {"\x1b[1m", "\x1b[36m", "\x1b[2m", "\x1b[33m"};
constexpr std::string_view kPlainCode = "\x1b[m";

// Passes as much of `text` as fits in `limit` columns, and returns how many that takes.
size_t PassColumns(std::string_view& text, size_t limit) {
  size_t columns = 0;
  while (!text.empty()) {
    char32_t c = 0;
    size_t length = std::max<size_t>(DecodeUtf8(text, c), 1);
    if (c == '\x1b') {
      length = std::min(text.find('m'), text.size() - 1) + 1;
    } else if (columns + CharacterWidth(c) <= limit) {
      columns += CharacterWidth(c);
    } else {
      break;
    }
    text.remove_prefix(length);
  }
  return columns;
}

}  // namespace

void DropColumns(std::vector<std::string>& columns, const std::vector<std::string>& spare,
                 size_t column_width, size_t screen_width) {
  constexpr size_t kNameRoom = 25;
  for (const std::string& column : spare) {
    if (screen_width == 0 || columns.size() * column_width + kNameRoom <= screen_width) return;
    std::erase(columns, column);
  }
}

size_t DisplayWidth(std::string_view text) { return PassColumns(text, SIZE_MAX); }

TextOutput::Settings TextOutput::Detect(int fd) {
  if (isatty(fd) == 0) return {};
  const char* no_color = std::getenv("NO_COLOR");
  const char* term = std::getenv("TERM");
  winsize size{};
  ioctl(fd, TIOCGWINSZ, &size);
  return {.color = (no_color == nullptr || *no_color == '\0') &&
                   (term == nullptr || std::string_view(term) != "dumb"),
          .width = size.ws_col};
}

void TextOutput::Append(std::string_view text, Style style) {
  if (settings_.color) text_ += kStyleCodes[static_cast<size_t>(style)];
  text_ += text;
  if (settings_.color) text_ += kPlainCode;
}

void TextOutput::AppendRight(std::string_view text, size_t width) {
  text_.append(width - std::min(width, DisplayWidth(text)), ' ').append(text);
}

void TextOutput::CutLine() {
  std::string_view rest = std::string_view(text_).substr(line_start_);
  if (DisplayWidth(rest) <= settings_.width) return;
  PassColumns(rest, settings_.width - 1);
  text_.resize(text_.size() - rest.size());
  text_ += "…";
  if (settings_.color) text_ += kPlainCode;
}

void TextOutput::EndLine() {
  if (settings_.width != 0) CutLine();
  text_ += '\n';
  line_start_ = text_.size();
  if (text_.size() >= kFlushSize) Flush();
}

void TextOutput::Flush() {
  if (!error_) {
    if (Result<> written = WriteAll(fd_, text_, "the output"); !written) error_ = written.error();
  }
  text_.clear();
  line_start_ = 0;
}

Result<> TextOutput::Finish() {
  Flush();
  if (error_ && error_->system_code != EPIPE) return tl::unexpected(*error_);
  return {};
}

}  // namespace weft::analysis
