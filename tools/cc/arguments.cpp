#include "cc/arguments.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace weft::cc {
namespace {

// Of response files. Each counts as often as it is named.
constexpr size_t kMaxDepth = 256;
constexpr size_t kMaxFiles = 65536;
constexpr uintmax_t kMaxMebibytes = 64;

// Whether `word` is among `choices`, which have a space before and after each.
bool IsOneOf(const std::string& word, std::string_view choices) {
  return word.find(' ') == std::string::npos &&
         choices.find(" " + word + " ") != std::string_view::npos;
}

constexpr std::string_view kStopsBeforeLink =
    " -c -S -E -M -MM -fsyntax-only -emit-ast -extract-api -fmodule-header -fmodule-header=user "
    "-fmodule-header=system --precompile --analyze --compile --assemble --preprocess "
    "--dependencies --user-dependencies --emit-static-lib ";
constexpr std::string_view kTakesValue =
    " -A -B -D -F -I -L -MF -MJ -MQ -MT -T -U -Xanalyzer -Xassembler -Xclang -Xpreprocessor "
    "-cxx-isystem -dependency-file -dumpdir -idirafter -imacros -include -include-pch -iprefix "
    "-iquote -isysroot -isystem -isystem-after -ivfsoverlay -iwithprefix -iwithprefixbefore "
    "-iwithsysroot -mllvm -resource-dir -serialize-diagnostics -u -working-directory -z --config "
    "--include --param --serialize-diagnostics --sysroot ";

// Clang takes UTF-16 too. Only what is ASCII matters here.
std::string Narrowed(std::string text) {
  if (text.starts_with("\xef\xbb\xbf")) return text.substr(3);
  if (!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff")) return text;
  std::erase(text, '\0');
  return text.substr(2);
}

// By GCC's rules: either quote groups, and a backslash escapes anywhere.
Words Split(const std::string& text) {
  Words words;
  std::string word;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\' && i + 1 < text.size()) {
      word += text[++i];
    } else if (c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (quote != 0 || std::isspace(static_cast<unsigned char>(c)) == 0) {
      word += c;
    } else if (!word.empty()) {
      words.push_back(std::exchange(word, {}));
    }
  }
  if (!word.empty()) words.push_back(word);
  return words;
}

class Expansion {
 public:
  void Add(const std::string& word) {
    std::ifstream file;
    std::error_code error;
    // Reading a pipe would leave nothing in it for Clang, which also reports a file that names
    // itself.
    if (word.starts_with('@') && std::ranges::find(open_, word) == open_.end() &&
        std::filesystem::is_regular_file(word.substr(1), error)) {
      file.open(word.substr(1));
    }
    if (!file.is_open()) return words_.push_back(word);
    Require(open_.size() < kMaxDepth, word, kMaxDepth, "levels");
    Require(++file_count_ <= kMaxFiles, word, kMaxFiles, "files");
    size_ += std::filesystem::file_size(word.substr(1));
    Require(size_ <= kMaxMebibytes << 20, word, kMaxMebibytes, "MiB");
    const Words inner = Split(Narrowed({std::istreambuf_iterator(file), {}}));
    file.close();
    open_.push_back(word);
    for (const std::string& one : inner) Add(one);
    open_.pop_back();
  }

  Words Take() { return std::move(words_); }

 private:
  static void Require(bool holds, const std::string& word, uintmax_t limit, const char* unit) {
    if (holds) return;
    throw std::length_error("at " + word + ", the response files are over the limit of " +
                            std::to_string(limit) + " " + unit);
  }

  Words words_;
  Words open_;  // The files that are being expanded.
  size_t file_count_ = 0;
  uintmax_t size_ = 0;
};

std::string DebianName(const std::string& triple, int bits) {
  std::string cpu = triple.substr(0, triple.find('-'));
  if (cpu == "arm64") cpu = "aarch64";
  if (cpu == "amd64") cpu = "x86_64";
  if (cpu.size() == 4 && cpu.starts_with('i') && cpu.ends_with("86")) cpu = "i386";
  if (bits == 32 && (cpu.empty() || cpu == "x86_64")) cpu = "i386";
  if (bits == 64 && cpu == "i386") cpu = "x86_64";
  return cpu.empty() ? "" : cpu + "-linux-gnu";
}

}  // namespace

Words ExpandResponseFiles(const Words& words) {
  Expansion expansion;
  for (const std::string& word : words) expansion.Add(word);
  return expansion.Take();
}

Request Request::Of(const Words& words) {
  Request request;
  bool has_input = false;
  bool stops = false;
  bool other_text = false;
  bool options_ended = false;
  std::string language = "none";
  std::string triple;
  int bits = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const auto next = [&] { return i + 1 < words.size() ? words[++i] : ""; };
    const std::string after_equals = word.substr(word.find('=') + 1);
    if (options_ended || word == "-" || !word.starts_with('-')) {
      has_input |= language == "none"
                       ? !IsOneOf(std::filesystem::path(word).extension(), " .h .H .hh .hpp .hxx ")
                       : !language.ends_with("-header");
    } else if (word.starts_with("-x")) {
      language = word == "-x" ? next() : word.substr(2);
    } else if (word == "-Xlinker" || word.starts_with("-Wl,")) {
      const std::string passed = "," + (word == "-Xlinker" ? next() : word) + ",";
      request.links_partially |= passed.find(",-r,") != std::string::npos ||
                                 passed.find(",--relocatable,") != std::string::npos;
      has_input = true;
    } else if (word == "-o") {
      request.output = next();
    } else if (word == "-target" || word.starts_with("--target=")) {
      triple = word == "-target" ? next() : after_equals;
    } else if (word.starts_with("-fuse-ld=") || word.starts_with("--ld-path=")) {
      request.linker = after_equals;
    } else if (word.starts_with("-fplugin-arg-weft-list=")) {
      request.lists.push_back(after_equals);
    } else if (IsOneOf(word, kTakesValue)) {
      ++i;
    } else {
      if (word == "-m32" || word == "-m64") bits = word == "-m32" ? 32 : 64;
      options_ended = word == "--";
      has_input |= word.starts_with("-l");
      stops |= IsOneOf(word, kStopsBeforeLink);
      other_text |= IsOneOf(word, " -P -M -MM -dM -### ");
      request.only_preprocesses |= word == "-E";
      request.links_partially |= word == "-r";
      request.links_statically |= IsOneOf(word, " -static --static -static-pie ");
      request.asks_version |= word == "--version";
    }
  }
  request.links = has_input && !stops && !request.links_partially;
  request.only_preprocesses &= has_input && !other_text;
  request.target = DebianName(triple, bits);
  return request;
}

}  // namespace weft::cc
