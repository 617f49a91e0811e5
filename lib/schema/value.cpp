#include "schema/value.h"

#include <algorithm>

#include "schema/context_layout.h"
#include "schema/event_shape.h"

namespace weft {
namespace {

// Elements without bytes would let a few bytes stand for any number of values.
constexpr size_t kMaxDecodedValues = size_t{1} << 21;

std::string Unescape(std::string_view text) {
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool escape = text[i] == '\\' && i + 1 < text.size();
    if (escape) ++i;
    out += escape && text[i] == '0' ? '\0' : text[i];
  }
  return out;
}

template <typename Signed>
uint64_t Extend(const uint8_t* bytes, bool is_signed) {
  if (is_signed) return static_cast<uint64_t>(int64_t{LoadUnchecked<Signed>(bytes)});
  return LoadUnchecked<std::make_unsigned_t<Signed>>(bytes);
}

}  // namespace

const Value& Value::Resolved() const {
  return kind() == ValueKind::kReference && !is_absent() ? children()[0].Resolved() : *this;
}

uint64_t Value::Word() const {
  size_t size = 8;
  if (kind() == ValueKind::kBool || kind() == ValueKind::kChar) size = 1;
  if (kind() == ValueKind::kInteger || kind() == ValueKind::kEnum) size = type().size;
  if (kind() == ValueKind::kList && type().is_sequence) return child_count;
  switch (size) {
    case 1:
      return Extend<int8_t>(bytes, type().is_signed);
    case 2:
      return Extend<int16_t>(bytes, type().is_signed);
    case 4:
      return Extend<int32_t>(bytes, type().is_signed);
    default:
      return LoadUnchecked<uint64_t>(bytes);
  }
}

double Value::Real() const {
  return type().size == 4 ? LoadUnchecked<float>(bytes) : LoadUnchecked<double>(bytes);
}

const std::string* Value::Label() const {
  const auto found = std::ranges::find_if(type().labels, [word = Word()](const EnumLabel& label) {
    return label.value == word && label.span == 0;
  });
  return found != type().labels.end() ? &found->name : nullptr;
}

std::span<const Value> DecodedEvent::Decode(const EventClass& event, Bytes body) {
  values_.clear();
  if (!unescaped_.empty()) unescaped_.clear();
  body = SkipContexts(event.contexts, body);
  in_ = body.data();
  end_ = in_ + body.size();
  marks_ = {};
  next_number_ = 0;
  if (event.HasMarks()) {
    if (!Pass(1) || !Pass(body[0] * kMarkSize)) return {};
    marks_ = body.subspan(1, body[0] * kMarkSize);
  }
  values_.resize(event.fields.size());
  for (size_t i = 0; i < event.fields.size(); ++i) {
    if (!DecodeValue(i, event.fields[i])) return {};
  }
  return {values_.data(), event.fields.size()};
}

bool DecodedEvent::Pass(size_t size) {
  if (static_cast<size_t>(end_ - in_) < size) return false;
  in_ += size;
  return true;
}

void DecodedEvent::TakeMarks(Value& value) {
  const uint32_t number = next_number_++;
  for (; !marks_.empty() && LoadUnchecked<uint16_t>(marks_.data()) <= number;
       marks_ = marks_.subspan(kMarkSize)) {
    if (LoadUnchecked<uint16_t>(marks_.data()) < number) continue;
    const auto mark = static_cast<Mark>(marks_[2]);
    if (mark == Mark::kEscaped) {
      value.text = unescaped_.emplace_back(Unescape(value.text));
    } else {
      // A state that a later release added still means that the value is not to be believed.
      value.mark = mark >= Mark::kNull && mark <= Mark::kCut ? mark : Mark::kUnreadable;
      value.detail = LoadUnchecked<uint64_t>(marks_.data() + 3);
    }
  }
}

bool DecodedEvent::DecodeValue(size_t index, const Field& field) {
  const ValueType& type = field.type;
  Value& value = values_[index];
  value.field = &field;
  value.bytes = in_;
  switch (type.kind) {
    case ValueKind::kInteger:
    case ValueKind::kEnum:
      return Pass(type.size);
    case ValueKind::kBool:
    case ValueKind::kChar:
    case ValueKind::kSecret:
    case ValueKind::kUnavailable:
      return Pass(1);
    case ValueKind::kFloat:
      return Pass(type.size <= 8 ? type.size : 24);
    case ValueKind::kAddress:
      return Pass(8);
    case ValueKind::kText: {
      const size_t length = std::find(in_, end_, 0) - in_;
      value.text = {reinterpret_cast<const char*>(in_), length};
      TakeMarks(value);
      return Pass(length + 1);
    }
    case ValueKind::kReference:
      TakeMarks(value);
      [[fallthrough]];
    case ValueKind::kStruct:
    case ValueKind::kUnion:
    case ValueKind::kDuration:
      return DecodeChildren(index, type, type.members.size());
    case ValueKind::kArray:
      return DecodeChildren(index, type, type.count);
    case ValueKind::kList:
      TakeMarks(value);
      return Pass(type.is_sequence ? 2 : 10) &&
             DecodeChildren(index, type, LoadUnchecked<uint16_t>(in_ - 2));
    case ValueKind::kPointer:
      TakeMarks(value);
      return Pass(9) && DecodeChildren(index, type, in_[-1]);
    case ValueKind::kOptional:
      return Pass(1) && DecodeChildren(index, type, in_[-1]);
  }
  return false;
}

bool DecodedEvent::DecodeChildren(size_t index, const ValueType& type, size_t count) {
  const size_t first = values_.size();
  if (first + count > kMaxDecodedValues) return false;
  values_.resize(first + count);
  values_[index].child_offset = first - index;
  values_[index].child_count = count;
  const bool all_alike = type.members.size() == 1;
  for (size_t i = 0; i < count; ++i) {
    if (!DecodeValue(first + i, type.members[all_alike ? 0 : i])) return false;
  }
  return true;
}

}  // namespace weft
