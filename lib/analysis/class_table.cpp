#include "analysis/class_table.h"

#include <algorithm>
#include <array>

#include "analysis/call_stack.h"
#include "schema/context_layout.h"
#include "schema/event_shape.h"

namespace weft::analysis {
namespace {

constexpr size_t kMaxEventsAhead = 4096;
constexpr size_t kMaxCallsAwaited = 32;

}  // namespace

void ClassTable::Update(const std::vector<EventClass>& classes, const Selection& selection) {
  if (classes_.size() == classes.size()) return;
  functions_.Update(classes);
  for (size_t index = classes_.size(); index < classes.size(); ++index) {
    const EventClass& event = classes[index];
    const uint32_t function = functions_.FunctionOf(index);
    const bool switches = event.span == SpanKind::kCall && event.role == EventRole::kEntry &&
                          (event.subject == "swapcontext" || event.subject == "setcontext");
    classes_.push_back(
        {.function = function,
         .symbol_key = event.symbol_key,
         .contexts = event.contexts,
         .role = event.role,
         .span = event.span,
         .has_marks = event.HasMarks(),
         .switches_stacks = switches,
         .lacks_exits = event.lacks_exits,
         .is_ordinary = !switches && !event.lacks_exits && event.span != SpanKind::kCoroutine});
  }
  // -e parse:return takes the calls of parse, and -x '*:return' leaves them in.
  std::vector<bool> selected(functions_.size());
  for (size_t index = 0; index < classes_.size(); ++index) {
    const uint32_t function = classes_[index].function;
    if (function != kNone && selection.TakesClass(index)) selected[function] = true;
  }
  for (ClassTraits& traits : classes_) {
    traits.selected = traits.function != kNone && selected[traits.function];
  }
}

uint64_t ClassTable::FirstField(uint32_t class_index, Bytes body) const {
  body = SkipContexts(classes_[class_index].contexts, body);
  const size_t start = classes_[class_index].has_marks ? 1 + body[0] * kMarkSize : 0;
  uint64_t word = 0;
  if (start < body.size()) {
    std::memcpy(&word, body.data() + start, std::min(sizeof word, body.size() - start));
  }
  return word;
}

// The fields are `tail`, of one byte, and `callee`.
uint32_t ClassTable::TailCallee(const Event& event) const {
  return static_cast<uint32_t>(FirstField(event.class_index, event.body()) >> 8);
}

bool ClassTable::WillExit(std::span<const Call> calls, std::span<const Event> rest) const {
  calls = calls.last(std::min(calls.size(), kMaxCallsAwaited));
  std::array<uint32_t, kMaxCallsAwaited> lookalikes{};
  for (const Event& event : rest.first(std::min(rest.size(), kMaxEventsAhead))) {
    if (event.tid != rest[0].tid || event.process != rest[0].process ||
        DistanceFrom(calls, event.frame) > 0) {
      continue;
    }
    const ClassTraits& traits = classes_[event.class_index];
    if (traits.role == EventRole::kEntry && traits.span == SpanKind::kFunction) return false;
    for (size_t i = calls.size(); i-- > 0;) {
      if (calls[i].frame != event.frame || calls[i].function != traits.function) continue;
      if (!IsExit(traits.role)) {
        // A block that is entered again and again, and never left, is in a loop of longjmps.
        if (++lookalikes[i] > 4) return false;
      } else if (lookalikes[i]-- == 0) {
        return true;
      }
      break;
    }
  }
  return false;
}

}  // namespace weft::analysis
