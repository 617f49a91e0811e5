#include "schema/event_shape.h"

#include <algorithm>
#include <bit>

#include "schema/context_layout.h"

namespace weft {
namespace {

constexpr int kMaxTypeDepth = 64;
constexpr uint64_t kMaxValues = 1 << 20;

bool HasValidSize(const ValueType& type) {
  switch (type.kind) {
    case ValueKind::kInteger:
      return std::has_single_bit(type.size) && type.size <= 16;
    case ValueKind::kEnum:
      return std::has_single_bit(type.size) && type.size <= 8;
    case ValueKind::kFloat:
      return type.size == 4 || type.size == 8 || type.size == 10 || type.size == 16;
    default:
      return type.kind <= ValueKind::kUnavailable;
  }
}

// Returns how many values the type holds, with each list taken as one element.
Result<uint64_t> CheckType(const ValueType& type, int depth) {
  if (depth > kMaxTypeDepth) return Fail("is nested more than {} deep", kMaxTypeDepth);
  if (!HasValidSize(type)) return Fail("has a value of an unknown kind or size");
  const bool wraps = type.kind >= ValueKind::kArray && type.kind <= ValueKind::kDuration;
  const bool aggregates = type.kind == ValueKind::kStruct || type.kind == ValueKind::kUnion;
  if (!aggregates && type.members.size() != (wraps ? 1 : 0)) {
    return Fail("has a value with the wrong number of members");
  }
  uint64_t values = 0;
  for (const Field& member : type.members) {
    WEFT_TRY_VALUE(inner, CheckType(member.type, depth + 1));
    values += inner;
  }
  if (type.kind == ValueKind::kArray) values *= type.count;
  if (values >= kMaxValues) return Fail("holds more than {} values", kMaxValues);
  return values + 1;
}

}  // namespace

Result<> CheckEventClass(const EventClass& event) {
  if (event.role > EventRole::kResume || event.span > SpanKind::kCoroutine) {
    return Fail("the event {}:{} has an unknown role", event.provider, event.subject);
  }
  uint64_t values = 0;
  for (const Field& field : event.fields) {
    const Result<uint64_t> checked = CheckType(field.type, 0);
    if (!checked) {
      return Fail("the field '{}' of {} {}", field.name, event.Name(), checked.error().message);
    }
    values += *checked;
  }
  if (values > kMaxValues) return Fail("{} holds more than {} values", event.Name(), kMaxValues);
  return {};
}

EventShape::EventShape(const EventClass& event) : steps_(1) {
  const Field text{.type = {.kind = ValueKind::kText}};
  for (const ContextType type : event.contexts) {
    if (type == ContextType::kProcname) {
      Add(text.type, steps_);
    } else if (IsStack(type)) {
      const Field address{.type = {.kind = ValueKind::kAddress}};
      const Field line{.type = {.kind = ValueKind::kInteger, .size = 4}};
      steps_.back().bytes += kStackHeadSize;
      AddRepeated(Action::kCount16, 0,
                  {.kind = ValueKind::kStruct, .members = {address, text, text, line, text}},
                  steps_);
    } else {
      steps_.back().bytes += ContextSize(type);
    }
  }
  if (event.HasMarks()) {
    steps_.back() = {
        .bytes = steps_.back().bytes + 1, .action = Action::kCount8, .element_size = kMarkSize};
    steps_.emplace_back();
  }
  for (const Field& field : event.fields) Add(field.type, steps_);
  if (steps_.size() == 1) {
    fixed_size_ = steps_[0].bytes;
    steps_.clear();
  }
}

// The last of `steps` is always a kEnd, which gathers fixed bytes until something varies.
void EventShape::Add(const ValueType& type, std::vector<Step>& steps) {
  switch (type.kind) {
    case ValueKind::kInteger:
    case ValueKind::kEnum:
      steps.back().bytes += type.size;
      break;
    case ValueKind::kBool:
    case ValueKind::kChar:
    case ValueKind::kSecret:
    case ValueKind::kUnavailable:
      steps.back().bytes += 1;
      break;
    case ValueKind::kFloat:
      steps.back().bytes += type.size <= 8 ? type.size : 24;
      break;
    case ValueKind::kAddress:
      steps.back().bytes += 8;
      break;
    case ValueKind::kText:
      steps.back().action = Action::kText;
      steps.emplace_back();
      break;
    case ValueKind::kStruct:
    case ValueKind::kUnion:
    case ValueKind::kReference:
    case ValueKind::kDuration:
      for (const Field& member : type.members) Add(member.type, steps);
      break;
    case ValueKind::kArray:
      AddRepeated(Action::kTimes, type.count, type.members[0].type, steps);
      break;
    case ValueKind::kList:
      steps.back().bytes += type.is_sequence ? 2 : 10;
      AddRepeated(Action::kCount16, 0, type.members[0].type, steps);
      break;
    case ValueKind::kOptional:
    case ValueKind::kPointer:
      steps.back().bytes += type.kind == ValueKind::kPointer ? 9 : 1;
      AddRepeated(Action::kCount8, 0, type.members[0].type, steps);
      break;
  }
}

void EventShape::AddRepeated(Action action, uint32_t times, const ValueType& element,
                             std::vector<Step>& steps) {
  std::vector<Step> body(1);
  Add(element, body);
  if (body.size() == 1 && action == Action::kTimes) {
    steps.back().bytes += times * body[0].bytes;
    return;
  }
  steps.back().action = action;
  steps.back().times = times;
  if (body.size() == 1) {
    steps.back().element_size = body[0].bytes;
  } else {
    steps.back().body_steps = body.size();
    steps.insert(steps.end(), body.begin(), body.end());
  }
  steps.emplace_back();
}

const uint8_t* EventShape::Run(const Step* step, const uint8_t* in, const uint8_t* end) {
  for (;; ++step) {
    if (static_cast<size_t>(end - in) < step->bytes) return nullptr;
    in += step->bytes;
    uint64_t count = step->times;
    switch (step->action) {
      case Action::kEnd:
        return in;
      case Action::kText:
        in = static_cast<const uint8_t*>(std::memchr(in, 0, end - in));
        if (in == nullptr) return nullptr;
        ++in;
        continue;
      case Action::kCount8:
        count = in[-1];
        break;
      case Action::kCount16:
        count = LoadUnchecked<uint16_t>(in - 2);
        break;
      case Action::kTimes:
        break;
    }
    if (step->body_steps == 0) {
      if (static_cast<size_t>(end - in) < count * step->element_size) return nullptr;
      in += count * step->element_size;
      continue;
    }
    for (; count > 0; --count) {
      in = Run(step + 1, in, end);
      if (in == nullptr) return nullptr;
    }
    step += step->body_steps;
  }
}

}  // namespace weft
