#include "clang-plugin/options.h"

#include <clang/Basic/CharInfo.h>
#include <llvm/ADT/STLExtras.h>

#include "base/glob.h"
#include "base/template_names.h"
#include "clang-plugin/selection_list.h"

namespace weft::plugin {
namespace {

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
    if (!clang::isValidAsciiIdentifier(value)) return fail("a provider's name is a C identifier");
    options.provider = value;
  } else if (key == "functions") {
    if (value != "all" && value != "marked") return fail("write 'all' or 'marked'");
    options.marked_only = value == "marked";
  } else if (key == "include" || key == "exclude") {
    (key == "include" ? options.include : options.exclude).AddFunction(value);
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
      options.calls.AddFunction(value);
    }
  }
  return llvm::Error::success();
}

}  // namespace

void Patterns::AddFunction(llvm::StringRef glob) {
  if (glob.find_first_of("*\\") == llvm::StringRef::npos) {
    names_.insert(glob);
  } else {
    functions_.emplace_back(glob);
  }
}

void Patterns::AddSource(llvm::StringRef glob) {
  glob.consume_front("./");
  sources_.emplace_back(glob);
}

// A relative pattern may start at any folder, since builds name one file in many ways.
bool Patterns::MatchFile(std::string_view file) const {
  const auto [known, is_new] = matched_files_.try_emplace(file, false);
  if (is_new) {
    known->second = llvm::any_of(sources_, [&](const std::string& glob) {
      return GlobMatches(glob, file) || GlobMatches("*/" + glob, file);
    });
  }
  return known->second;
}

bool Patterns::Match(std::string_view name, std::string_view symbol, std::string_view file) const {
  if (empty()) return false;
  const std::string bare = WithoutTemplateArguments(name);
  const auto matches = [&](const std::string& glob) {
    return GlobMatches(glob, name) || GlobMatches(glob, bare) ||
           (glob.starts_with("_Z") && GlobMatches(glob, symbol));
  };
  return names_.contains(name) || names_.contains(bare) ||
         (symbol.starts_with("_Z") && names_.contains(symbol)) ||
         llvm::any_of(functions_, matches) || MatchFile(file);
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
