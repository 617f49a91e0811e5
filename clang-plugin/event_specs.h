// The hand-written events of a translation unit.
#pragma once

#include <map>

#include "clang-plugin/type_table.h"
#include "llvm-pass/probe_spec.h"

namespace weft::plugin {

class EventSpecs {
 public:
  EventSpecs(TypeTable& types, std::string default_provider)
      : types_(types), default_provider_(std::move(default_provider)) {}

  // Finds every event in the translation unit.
  void Collect();

  // The event with the number `id` in `function`, which is null for code that Clang has outlined.
  const pass::ProbeSpec* Find(uint64_t id, const clang::Decl* function) const;

 private:
  class Finder;
  struct Event {
    const clang::Decl* function;
    pass::ProbeSpec spec;
  };

  TypeTable& types_;
  std::string default_provider_;
  std::multimap<uint64_t, Event> events_;  // Each instance of a template has the same numbers.
};

}  // namespace weft::plugin
