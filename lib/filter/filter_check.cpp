#include "filter/filter_check.h"

#include <algorithm>

#include "filter/event_filter.h"

namespace weft::filter {

std::vector<std::string> FindMistake(std::string_view source) {
  const auto parsed = Expression::Parse(source);
  return parsed ? std::vector<std::string>() : parsed.error().Lines(source);
}

std::vector<std::string> FindDoubts(std::string_view source, std::span<const EventClass> classes) {
  const auto parsed = Expression::Parse(source);
  if (!parsed) return parsed.error().Lines(source);
  std::vector<const EventClass*> pointers;
  pointers.reserve(classes.size());
  for (const EventClass& event : classes) pointers.push_back(&event);
  std::vector<std::string> lines;
  for (const Diagnostic& doubt : Audit(*parsed, pointers, ContextsIn(*parsed)))
    std::ranges::move(doubt.Lines(source), std::back_inserter(lines));
  return lines;
}

}  // namespace weft::filter
