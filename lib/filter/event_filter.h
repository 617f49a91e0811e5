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
#include "schema/event_class.h"

namespace weft::filter {

// What $ctx names.
struct EventContext {
  int32_t pid = 0;
  int32_t tid = 0;
  uint32_t cpu = UINT32_MAX;  // UINT32_MAX if unknown.
  std::string_view process_name;
};

// A filter compiled for one class. Threads can share one.
class EventFilter {
 public:
  static EventFilter Bind(const Expression& expression, const EventClass& event);

  // False if the class lacks one of the filter's fields, or has it with a type that does not fit.
  bool CanMatch() const { return !bytecode_.empty(); }
  // `body` is what follows the event's header: its marks and fields.
  bool Matches(Bytes body, const EventContext& context) const;

 private:
  enum class Context : uint8_t { kPid, kTid, kCpu, kProcessName };
  using Source = std::variant<FieldAccess, Context>;
  class Loader;
  class Resolver;
  friend std::vector<Diagnostic> Audit(const Expression&, std::span<const EventClass* const>);

  std::vector<uint8_t> bytecode_;
  std::vector<Source> sources_;  // By operand.
};

// Warnings about what keeps the filter from ever matching events of these classes.
std::vector<Diagnostic> Audit(const Expression& expression,
                              std::span<const EventClass* const> classes);

}  // namespace weft::filter
