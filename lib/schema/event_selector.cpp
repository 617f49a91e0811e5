#include "schema/event_selector.h"

#include <algorithm>

#include "base/glob.h"
#include "base/template_names.h"

namespace weft {
namespace {

bool MatchesAs(std::string_view pattern, const EventClass& event, const std::string& subject) {
  if (GlobMatches(pattern, subject)) return true;
  // Without a single colon a pattern is about functions: *entry must not take every :entry event.
  bool has_separator = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern.substr(i).starts_with("::")) {
      ++i;
    } else if (pattern[i] == ':') {
      has_separator = true;
    }
  }
  const std::string qualified = event.provider + ":" + subject;
  if (event.role == EventRole::kPlain) return GlobMatches(pattern, qualified);
  if (!has_separator) return false;
  const std::string suffix = ":" + std::string(RoleSuffix(event.role));
  return GlobMatches(pattern, qualified) || GlobMatches(pattern, qualified + suffix) ||
         (pattern.ends_with(suffix) && GlobMatches(pattern, subject + suffix));
}

}  // namespace

bool PatternNamesEvent(std::string_view pattern, const EventClass& event) {
  // One overload, as in parse(int x).
  if (const size_t name = pattern.find('(') != std::string_view::npos
                              ? event.signature.find(event.subject + "(")
                              : std::string::npos;
      name != std::string::npos) {
    const std::string_view rest = std::string_view(event.signature).substr(name);
    if (pattern == rest || pattern == rest.substr(0, rest.rfind(')') + 1)) return true;
  }
  return MatchesAs(pattern, event, event.subject) ||
         (event.subject.find('<') != std::string::npos &&
          MatchesAs(pattern, event, WithoutTemplateArguments(event.subject)));
}

bool EventSelector::Selects(const EventClass& event) const {
  const auto names = [&](const std::string& pattern) { return PatternNamesEvent(pattern, event); };
  return (include.empty() || std::ranges::any_of(include, names)) &&
         std::ranges::none_of(exclude, names);
}

}  // namespace weft
