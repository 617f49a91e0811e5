// The -fplugin-arg-weft-* arguments.
#pragma once

#include <llvm/ADT/StringSet.h>
#include <llvm/Support/Error.h>

#include <string>
#include <vector>

namespace weft::plugin {

// Globs that pick functions.
class Patterns {
 public:
  void AddFunction(llvm::StringRef glob);  // By qualified name or symbol.
  void AddSource(llvm::StringRef glob);    // By file.

  bool empty() const { return names_.empty() && functions_.empty() && sources_.empty(); }
  bool Match(std::string_view name, std::string_view symbol, std::string_view file) const;

 private:
  bool MatchFile(std::string_view file) const;

  // A generated list may name every function of a large program, so plain names are looked up.
  llvm::StringSet<> names_;
  std::vector<std::string> functions_;
  std::vector<std::string> sources_;
  mutable llvm::StringMap<bool> matched_files_;
};

struct Options {
  std::string provider = "app";
  bool marked_only = false;
  Patterns include;
  Patterns exclude;
  std::vector<std::string> lists;  // The files that were read.
  uint32_t min_size = 0;
  bool default_calls = true;
  Patterns calls;
};

llvm::Expected<Options> ParseOptions(const std::vector<std::string>& arguments);

}  // namespace weft::plugin
