// What events mean to the call-tree builder, by their classes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/call.h"
#include "analysis/function_table.h"
#include "analysis/selection.h"

namespace weft::analysis {

struct ClassTraits {
  uint32_t function = kNone;
  uint32_t symbol_key = 0;
  ContextSet contexts;
  EventRole role = EventRole::kPlain;
  SpanKind span = SpanKind::kNone;
  bool has_marks = false;
  bool switches_stacks = false;
  bool lacks_exits = false;
  bool is_ordinary = false;  // Needs nothing beyond a push or a pop.
  bool selected = true;      // Its function is.
};

constexpr bool IsExit(EventRole role) {
  return role != EventRole::kPlain && role != EventRole::kEntry && role != EventRole::kResume;
}

class ClassTable {
 public:
  // Takes in the classes that were appended since the last time.
  void Update(const std::vector<EventClass>& classes, const Selection& selection);

  const ClassTraits& operator[](uint32_t class_index) const { return classes_[class_index]; }
  std::span<const ClassTraits> all() const { return classes_; }
  const FunctionTable& functions() const { return functions_; }

  // The first eight bytes of the fields: in a coroutine's events, its address.
  uint64_t FirstField(uint32_t class_index, Bytes body) const;
  uint32_t TailCallee(const Event& event) const;

  // Whether the thread's coming events, from rest[0] on, hold an exit of one of `calls`.
  bool WillExit(std::span<const Call> calls, std::span<const Event> rest) const;

 private:
  FunctionTable functions_;
  std::vector<ClassTraits> classes_;
};

}  // namespace weft::analysis
