// A filter for encoded events, as the readers meet them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "filter/expression.h"
#include "filter/field_access.h"
#include "schema/context_layout.h"
#include "schema/event_class.h"

namespace weft::filter {

// The context that a path names, if a filter can test it.
tl::expected<ContextType, Unresolved> ResolveContext(const Path& path);
// All that the filter names.
ContextSet ContextsIn(const Expression& expression);

// What $ctx names, where the event does not hold it.
struct EventContext {
  int32_t pid = 0;
  int32_t tid = 0;
  uint32_t cpu = UINT32_MAX;  // UINT32_MAX if unknown.
  std::string_view process_name;
  const ContextValues* supplied = nullptr;
};

// A filter compiled for one class. Threads can share one.
class EventFilter {
 public:
  // EventContext::supplied will have the contexts `supplied`.
  static EventFilter Bind(const Expression& expression, const EventClass& event,
                          ContextSet supplied = {});

  // False if the class lacks one of the filter's fields, or has it with a type that does not fit.
  bool CanMatch() const { return !bytecode_.empty(); }
  // `body` is what follows the event's header: its contexts, marks and fields.
  bool Matches(Bytes body, const EventContext& context) const;

 private:
  using Source = std::variant<FieldAccess, ContextType>;
  class Loader;
  class Resolver;
  friend std::vector<Diagnostic> Audit(const Expression&, std::span<const EventClass* const>,
                                       ContextSet);

  std::vector<uint8_t> bytecode_;
  std::vector<Source> sources_;  // By operand.
  ContextSet stored_;
  ContextSet supplied_;
};

// Warnings about what keeps the filter from ever matching events of these classes.
std::vector<Diagnostic> Audit(const Expression& expression,
                              std::span<const EventClass* const> classes, ContextSet supplied = {});

}  // namespace weft::filter
