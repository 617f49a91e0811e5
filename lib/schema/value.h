// An event's fields as a tree of values.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "schema/event_class.h"

namespace weft {

// Lives in its DecodedEvent, and points into the event's body.
struct Value {
  const Field* field = nullptr;
  const uint8_t* bytes = nullptr;  // Where it starts.
  std::string_view text;           // Of a text, with its NULs put back.
  uint64_t detail = 0;             // The mark's.
  uint32_t child_offset = 0;
  uint32_t child_count = 0;
  Mark mark{};  // 0 if there is none. Never kEscaped.

  Value() = default;
  Value(Value&&) = default;  // A copy would lose its children.

  const ValueType& type() const { return field->type; }
  ValueKind kind() const { return field->type.kind; }
  // Members or elements; what an optional, pointer, reference or duration holds.
  std::span<const Value> children() const { return {this + child_offset, child_count}; }
  // Whether a mark says that nothing was read.
  bool is_absent() const { return mark != Mark{} && mark != Mark::kCut; }
  // What a reference stands for, if it was read. Any other value itself.
  const Value& Resolved() const;

  // An integer (its low 64 bits), bool, char or enum, sign-extended if it is signed. Also an
  // address, a pointer's address or a list's size.
  uint64_t Word() const;
  // A float, rounded if it is wider.
  double Real() const;
  // An enum's label, or null.
  const std::string* Label() const;
};

// Reusing one for many events saves allocation.
class DecodedEvent {
 public:
  // `event` has passed CheckEventClass. Returns no fields if `body` is not a whole event of it.
  std::span<const Value> Decode(const EventClass& event, Bytes body);

 private:
  bool DecodeValue(size_t index, const Field& field);
  bool DecodeChildren(size_t index, const ValueType& type, size_t count);
  void TakeMarks(Value& value);
  bool Pass(size_t size);

  std::vector<Value> values_;
  std::deque<std::string> unescaped_;
  const uint8_t* in_ = nullptr;
  const uint8_t* end_ = nullptr;
  Bytes marks_;
  uint32_t next_number_ = 0;
};

}  // namespace weft
