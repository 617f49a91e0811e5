#include "clang-plugin/options.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "base/glob.h"
#include "base/template_names.h"
#include "clang-plugin/selection_list.h"

namespace weft::plugin {
namespace {

bool IsIdentifier(llvm::StringRef text) {
  return !llvm::isDigit(text.front()) &&
         llvm::all_of(text, [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

llvm::Error Apply(llvm::StringRef argument, Options& options, bool& calls_given) {
  const auto fail = [&](const llvm::Twine& reason) {
    return llvm::createStringError("-fplugin-arg-weft-" + argument + ": " + reason);
  };
  const auto [key, value] = argument.split('=');
  if (key == "stamp") return llvm::Error::success();  // Only for build caches to see.
  if (!llvm::is_contained(
          {"provider", "functions", "include", "exclude", "list", "min-size", "calls"}, key)) {
    return fail(
        "unknown argument; use provider, functions, include, exclude, list, min-size or calls");
  }
  if (value.empty()) return fail("a value must follow, after '='");

  if (key == "provider") {
    if (!IsIdentifier(value)) return fail("a provider's name is a C identifier");
    options.provider = value;
  } else if (key == "functions") {
    if (value != "all" && value != "marked") return fail("write 'all' or 'marked'");
    options.marked_only = value == "marked";
  } else if (key == "include" || key == "exclude") {
    (key == "include" ? options.include : options.exclude).functions.emplace_back(value);
  } else if (key == "list") {
    options.lists.emplace_back(value);
    return ReadSelectionList(value, options.include, options.exclude);
  } else if (key == "min-size") {
    if (value.getAsInteger(10, options.min_size)) return fail("write a number of instructions");
  } else {
    if (!std::exchange(calls_given, true) || value == "none") options.default_calls = false;
    if (value == "none") {
      options.calls = {};
    } else if (value == "default") {
      options.default_calls = true;
    } else {
      options.calls.functions.emplace_back(value);
    }
  }
  return llvm::Error::success();
}

// A relative pattern may start at any folder, since builds name one file in many ways.
bool MatchesFile(std::string_view pattern, std::string_view file) {
  if (pattern.starts_with("./")) pattern.remove_prefix(2);
  return GlobMatches(pattern, file) || GlobMatches("*/" + std::string(pattern), file);
}

}  // namespace

bool Patterns::Match(std::string_view name, std::string_view symbol, std::string_view file) const {
  const std::string bare = functions.empty() ? "" : WithoutTemplateArguments(name);
  return llvm::any_of(functions,
                      [&](const std::string& glob) {
                        return GlobMatches(glob, name) || GlobMatches(glob, bare) ||
                               (glob.starts_with("_Z") && GlobMatches(glob, symbol));
                      }) ||
         llvm::any_of(sources, [&](const std::string& glob) { return MatchesFile(glob, file); });
}

llvm::Expected<Options> ParseOptions(const std::vector<std::string>& arguments) {
  Options options;
  bool calls_given = false;
  for (const std::string& argument : arguments) {
    if (llvm::Error error = Apply(argument, options, calls_given)) return error;
  }
  return options;
}

}  // namespace weft::plugin
