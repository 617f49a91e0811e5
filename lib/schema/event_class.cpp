#include "schema/event_class.h"

#include <algorithm>

namespace weft {
namespace {

bool AnyCanBeMarked(const std::vector<Field>& fields) {
  return std::ranges::any_of(fields, [](const Field& field) {
    return CanBeMarked(field.type.kind) || AnyCanBeMarked(field.type.members);
  });
}

}  // namespace

std::string_view RoleSuffix(EventRole role) {
  switch (role) {
    case EventRole::kPlain:
      break;
    case EventRole::kEntry:
      return "entry";
    case EventRole::kReturn:
    case EventRole::kTailReturn:
      return "return";
    case EventRole::kUnwind:
      return "unwind";
    case EventRole::kSuspend:
      return "suspend";
    case EventRole::kResume:
      return "resume";
  }
  return {};
}

std::string EventClass::Name() const {
  std::string name = provider.empty() ? subject : provider + ":" + subject;
  if (role != EventRole::kPlain) name.append(":").append(RoleSuffix(role));
  return name;
}

bool EventClass::HasMarks() const { return !is_unmarked && AnyCanBeMarked(fields); }

}  // namespace weft
