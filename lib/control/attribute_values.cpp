#include "control/attribute_values.h"

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <charconv>

#include "base/units.h"

namespace weft::control {

Result<uint64_t> ParsePeriod(std::string_view text) {
  const bool is_bare = !text.empty() && text.find_first_not_of("0123456789") == text.npos;
  return is_bare ? ParseDuration(std::string(text) + "us") : ParseDuration(text);
}

Result<uint64_t> ParseBlockingTimeout(std::string_view text) {
  if (text == "inf" || text == "INF" || text == "-1") return kLongestBlocking;
  return ParsePeriod(text);
}

Result<int64_t> ParseAttribute(std::string_view attribute, const std::string& text) {
  uint32_t id = 0;
  const char* end = text.data() + text.size();
  if (const auto parsed = std::from_chars(text.data(), end, id);
      parsed.ec == std::errc() && parsed.ptr == end) {
    return id;
  }
  if (attribute.ends_with("uid")) {
    if (const passwd* user = getpwnam(text.c_str())) return user->pw_uid;
    return Fail("there is no user '{}'", text);
  }
  if (attribute.ends_with("gid")) {
    if (const group* found = getgrnam(text.c_str())) return found->gr_gid;
    return Fail("there is no group '{}'", text);
  }
  return Fail("'{}' is not a process id", text);
}

}  // namespace weft::control
