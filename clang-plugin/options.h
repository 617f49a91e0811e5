// The -fplugin-arg-weft-* arguments.
#pragma once

#include <llvm/Support/Error.h>

#include <string>
#include <vector>

namespace weft::plugin {

// Globs that pick functions.
struct Patterns {
  std::vector<std::string> functions;  // By qualified name or symbol.
  std::vector<std::string> sources;    // By file.

  bool Match(std::string_view name, std::string_view symbol, std::string_view file) const;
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
