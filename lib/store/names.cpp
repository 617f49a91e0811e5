#include "base/terminal_text.h"
#include "store/store.h"

namespace weft::store {
namespace {

// Leaves room in a file's name for a date, or the numbers of a stream.
constexpr size_t kMaxName = 200;
constexpr size_t kMaxPart = 240;
constexpr size_t kMaxDepth = 12;

Result<> CheckPart(std::string_view name, std::string_view what, size_t limit) {
  if (name.empty()) return Fail("a {}'s name cannot be empty", what);
  if (name.size() > limit) {
    return Fail("a {}'s name has at most {} bytes, and this one has {}", what, limit, name.size());
  }
  const auto refuse = [&](std::string_view cause) {
    return Fail("'{}' cannot be the name of a {}, since it {}; choose another", Printable(name),
                what, cause);
  };
  if (name.find('/') != std::string_view::npos) return refuse("has a slash");
  if (name.starts_with('.')) return refuse("starts with a dot");
  // Names reach terminals through ls and other tracers' viewers too.
  if (Printable(name) != name) return refuse("has a control character, or is not UTF-8");
  return {};
}

}  // namespace

Result<> CheckName(std::string_view name, std::string_view what) {
  return CheckPart(name, what, kMaxName);
}

Result<> CheckSubfolder(std::string_view path) {
  for (size_t depth = 0; depth < kMaxDepth; ++depth) {
    const size_t slash = path.find('/');
    WEFT_TRY(CheckPart(path.substr(0, slash), "folder", kMaxPart));
    if (slash == std::string_view::npos) return {};
    path.remove_prefix(slash + 1);
  }
  return Fail("a path has at most {} folders", kMaxDepth);
}

}  // namespace weft::store
