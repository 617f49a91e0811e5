#include "clang-plugin/selection_list.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include <cstdio>
#include <cstring>
#include <memory>

namespace weft::plugin {
namespace {

constexpr uint64_t kMaxListSize = 16 << 20;

// Whether a section or category includes. The synonyms are those of XRay's and PGO's lists.
std::optional<bool> Includes(llvm::StringRef word) {
  const std::string name = word.trim().lower();
  if (llvm::is_contained({"include", "always", "allow", "weft", "*"}, name)) return true;
  if (llvm::is_contained({"exclude", "never", "skip", "forbid", "ignore"}, name)) return false;
  return std::nullopt;
}

// It may be a pipe, whose size is unknown.
llvm::Expected<std::string> ReadBytes(llvm::StringRef path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.str().c_str(), "rbe"),
                                                   std::fclose);
  std::string bytes;
  while (file != nullptr && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    char block[16384];
    bytes.append(block, std::fread(block, 1, sizeof block, file.get()));
    if (bytes.size() > kMaxListSize)
      return llvm::createStringError(path + " is over the limit of 16 MiB for a list");
  }
  if (file != nullptr && std::ferror(file.get()) == 0) return bytes;
  return llvm::createStringError("cannot read the list " + path + ": " + std::strerror(errno));
}

llvm::Expected<std::string> ReadText(llvm::StringRef path) {
  llvm::Expected<std::string> stored = ReadBytes(path);
  if (!stored) return stored.takeError();
  llvm::StringRef bytes = *stored;
  const llvm::ArrayRef<char> raw(bytes.data(), bytes.size());
  std::string text;
  if (!llvm::hasUTF16ByteOrderMark(raw) || !llvm::convertUTF16ToUTF8String(raw, text)) {
    bytes.consume_front("\xef\xbb\xbf");
    text = bytes;
  }
  // Pasted text brings no-break spaces.
  for (size_t at = 0; (at = text.find("\xc2\xa0", at)) != std::string::npos;)
    text.replace(at, 2, "  ");
  return text;
}

// Returns whether the line is understood.
bool ReadLine(llvm::StringRef line, bool& section_includes, Patterns& include, Patterns& exclude) {
  if (line.starts_with("[") && line.ends_with("]")) {
    const std::optional<bool> includes = Includes(line.drop_front().drop_back());
    section_includes = includes.value_or(true);
    return includes.has_value();
  }
  bool includes = !line.consume_front("!") && section_includes;
  auto [prefix, pattern] = line.split(':');
  // Any other '=' belongs to the name, as in operator==.
  if (const auto [before, category] = pattern.rsplit('='); !category.empty()) {
    if (const std::optional<bool> stated = category != "*" ? Includes(category) : std::nullopt) {
      includes = *stated;
      pattern = before;
    } else if (!before.contains("operator")) {
      return false;
    }
  }
  const bool is_function = prefix.trim().equals_insensitive("fun");
  if (pattern.trim().empty() || (!is_function && !prefix.trim().equals_insensitive("src")))
    return false;
  Patterns& patterns = includes ? include : exclude;
  is_function ? patterns.AddFunction(pattern.trim()) : patterns.AddSource(pattern.trim());
  return true;
}

}  // namespace

llvm::Error ReadSelectionList(llvm::StringRef path, Patterns& include, Patterns& exclude) {
  llvm::Expected<std::string> text = ReadText(path);
  if (!text) return text.takeError();
  bool section_includes = true;
  llvm::StringRef rest = *text;
  for (unsigned number = 1; !rest.empty(); ++number) {
    const llvm::StringRef whole = rest.take_front(rest.find_first_of("\r\n"));
    rest = rest.drop_front(whole.size());
    if (!rest.consume_front("\r\n")) rest = rest.substr(1);
    const llvm::StringRef line = whole.split('#').first.trim();
    if (!line.empty() && !ReadLine(line, section_includes, include, exclude)) {
      return llvm::createStringError(path + ":" + llvm::Twine(number) + ": cannot read '" +
                                     line.take_front(80) +
                                     "'; write fun:GLOB or src:GLOB, with =exclude after it or "
                                     "under [exclude] to leave it out");
    }
  }
  return llvm::Error::success();
}

}  // namespace weft::plugin
