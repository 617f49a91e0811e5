#include "filter/field_access.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include <fmt/core.h>

#include "base/result.h"
#include "schema/event_shape.h"

namespace weft::filter {
namespace {

using enum ValueKind;

uint64_t ScalarSize(const ValueType& type) {
  switch (type.kind) {
    case kInteger:
    case kEnum:
      return type.size;
    case kFloat:
      return type.size <= 8 ? type.size : 24;
    case kAddress:
      return 8;
    default:
      return 1;
  }
}

struct Footprint {
  uint64_t bytes = 0;
  uint64_t numbers = 0;
};

// That of every value of `type`, if they are all alike.
std::optional<Footprint> FixedFootprint(const ValueType& type) {
  if (type.kind == kText || type.kind == kList || type.kind == kOptional || type.kind == kPointer) {
    return std::nullopt;
  }
  if (type.members.empty() && type.kind != kStruct && type.kind != kUnion) {
    return Footprint{ScalarSize(type)};
  }
  Footprint sum{0, type.kind == kReference ? 1u : 0u};
  const uint64_t times = type.kind == kArray ? type.count : 1;
  for (const Field& member : type.members) {
    const std::optional<Footprint> part = FixedFootprint(member.type);
    if (!part) return std::nullopt;
    sum.bytes += times * part->bytes;
    sum.numbers += times * part->numbers;
  }
  return sum;
}

bool IsWrapper(const ValueType& type) {
  return type.kind == kReference || type.kind == kDuration || type.kind == kPointer ||
         type.kind == kOptional;
}

bool HoldsAggregate(const ValueType& type) {
  if (IsWrapper(type)) return HoldsAggregate(type.members[0].type);
  return type.kind >= kStruct;
}

}  // namespace

class FieldAccess::Cursor {
 public:
  explicit Cursor(Bytes body) : at_(body.data()), end_(body.data() + body.size()) {}

  bool TakeMarks() {
    if (!Take(mark_count_)) return false;
    marks_ = at_;
    return Pass(mark_count_ * kMarkSize, 0);
  }

  bool Pass(uint64_t bytes, uint64_t numbers) {
    if (bytes > static_cast<size_t>(end_ - at_)) return false;
    at_ += bytes;
    number_ += numbers;
    return true;
  }

  template <typename T>
  bool Take(T& value) {
    if (!Pass(sizeof value, 0)) return false;
    value = LoadUnchecked<T>(at_ - sizeof value);
    return true;
  }

  template <typename Signed>
  bool TakeExtended(bool is_signed, uint64_t& word) {
    std::make_unsigned_t<Signed> bits = 0;
    if (!Take(bits)) return false;
    word = is_signed ? static_cast<uint64_t>(int64_t{static_cast<Signed>(bits)}) : bits;
    return true;
  }

  bool TakeNumber(uint8_t size, bool is_signed, uint64_t& word) {
    if (size == 4) return TakeExtended<int32_t>(is_signed, word);
    if (size == 1) return TakeExtended<int8_t>(is_signed, word);
    if (size == 2) return TakeExtended<int16_t>(is_signed, word);
    if (size == 8) return Take(word);
    uint64_t high = 0;
    return Take(word) && Take(high) && high == (is_signed ? -(word >> 63) : 0);
  }

  // The detail of a mark on the numbered value that starts here.
  std::optional<uint64_t> Marked(Mark state) const {
    for (const uint8_t* mark = marks_; mark != marks_ + mark_count_ * kMarkSize;
         mark += kMarkSize) {
      if (LoadUnchecked<uint16_t>(mark) == number_ && mark[2] == static_cast<uint8_t>(state)) {
        return LoadUnchecked<uint64_t>(mark + 3);
      }
    }
    return std::nullopt;
  }

  bool Missing() const {
    return mark_count_ != 0 &&
           (Marked(Mark::kNull) || Marked(Mark::kUnreadable) || Marked(Mark::kNotFollowed));
  }

  bool PeekText(Text& text, std::string& scratch) const {
    const uint8_t* nul = FindNul();
    if (nul == nullptr || Missing()) return false;
    text = {at_, static_cast<size_t>(nul - at_), Marked(Mark::kCut).has_value()};
    if (!Marked(Mark::kEscaped)) return true;
    scratch.clear();
    for (const uint8_t* c = at_; c < nul; ++c) {
      const bool escape = *c == '\\' && c + 1 < nul;
      if (escape) ++c;
      scratch += escape && *c == '0' ? '\0' : static_cast<char>(*c);
    }
    text.data = reinterpret_cast<const uint8_t*>(scratch.data());
    text.size = scratch.size();
    return true;
  }

  bool Skip(const ValueType& type, uint64_t times) {
    for (; times > 0; --times) {
      const Cursor before = *this;
      if (!SkipOne(type)) return false;
      // Values without bytes are all alike, and a few bytes can stand for billions.
      if (at_ == before.at_) return Pass(0, (times - 1) * (number_ - before.number_));
    }
    return true;
  }

 private:
  const uint8_t* FindNul() const {
    return at_ == end_ ? nullptr : static_cast<const uint8_t*>(std::memchr(at_, 0, end_ - at_));
  }

  template <typename Count>
  bool SkipCounted(const ValueType& type) {
    Count count = 0;
    return Take(count) && Skip(type.members[0].type, count);
  }

  bool SkipOne(const ValueType& type) {
    switch (type.kind) {
      case kText: {
        const uint8_t* nul = FindNul();
        return nul != nullptr && Pass(nul + 1 - at_, 1);
      }
      case kList:
        return Pass(type.is_sequence ? 0 : 8, 1) && SkipCounted<uint16_t>(type);
      case kPointer:
        return Pass(8, 1) && SkipCounted<uint8_t>(type);
      case kOptional:
        return SkipCounted<uint8_t>(type);
      case kArray:
        return Skip(type.members[0].type, type.count);
      case kReference:
        ++number_;
        [[fallthrough]];
      case kDuration:
      case kStruct:
      case kUnion:
        return std::ranges::all_of(type.members, [&](const Field& f) { return SkipOne(f.type); });
      default:
        return Pass(ScalarSize(type), 0);
    }
  }

  const uint8_t* at_;
  const uint8_t* end_;
  const uint8_t* marks_ = nullptr;
  uint8_t mark_count_ = 0;
  uint64_t number_ = 0;
};

class FieldAccess::Planner {
 public:
  using Outcome = tl::expected<void, Unresolved>;

  Planner(const Path& path, FieldAccess& access, Operand& operand)
      : path_(path), access_(access), operand_(operand) {}

  Outcome Run(const EventClass& event, Reading reading) {
    const auto& name = std::get<std::string>(path_.steps[0]);
    if (!EnterMember(event.fields, name)) {
      return Wrong(fmt::format("no selected event has a field '{}'", name));
    }
    for (done_ = 1; done_ < path_.steps.size(); ++done_) {
      if (type_ == nullptr) return Wrong(fmt::format("'{}' is a number", Here()));
      while (IsWrapper(*type_)) Unwrap();
      WEFT_TRY(RequireCaptured());
      WEFT_TRY(std::visit([this](const auto& step) { return Follow(step); }, path_.steps[done_]));
    }
    return type_ == nullptr ? Outcome() : Finish(reading);
  }

 private:
  using Action = Step::Action;

  std::string Here() const { return path_.Spelling(done_); }
  tl::unexpected<Unresolved> Wrong(std::string reason) const {
    return tl::unexpected(Unresolved{std::move(reason), done_});
  }

  void Act(Action action, uint64_t count = 0, const ValueType& skipped = {}) {
    Step& step = access_.steps_.back();
    step.action = action;
    step.count = count;
    step.skipped = skipped;
    access_.steps_.emplace_back();
  }

  void Skip(const ValueType& type, uint64_t times) {
    if (const std::optional<Footprint> fixed = FixedFootprint(type)) {
      access_.steps_.back().bytes += times * fixed->bytes;
      access_.steps_.back().numbers += times * fixed->numbers;
    } else if (times > 0) {
      Act(Action::kSkip, times, type);
    }
  }

  bool EnterMember(const std::vector<Field>& members, const std::string& name) {
    const auto found = std::ranges::find(members, name, &Field::name);
    if (found == members.end()) return false;
    for (auto before = members.begin(); before != found; ++before) Skip(before->type, 1);
    type_ = &found->type;
    return true;
  }

  void Unwrap() {
    if (type_->kind == kReference) Act(Action::kReference);
    if (type_->kind == kPointer) Act(Action::kPointer);
    if (type_->kind == kOptional) Act(Action::kOptional);
    type_ = &type_->members[0].type;
  }

  Outcome RequireCaptured() const {
    if (type_->kind == kSecret) return Wrong(fmt::format("'{}' is secret", Here()));
    if (type_->kind == kUnavailable) return Wrong(fmt::format("'{}' is not captured", Here()));
    return {};
  }

  Outcome End(Read read, uint64_t argument = 0) {
    access_.read_ = read;
    access_.argument_ = argument;
    type_ = nullptr;
    return {};
  }

  Outcome Follow(const std::string& name) {
    if (type_->kind == kStruct || type_->kind == kUnion) {
      if (EnterMember(type_->members, name)) return {};
    } else if (type_->kind == kAddress) {
      return Wrong(fmt::format("'{}' is a pointer that was not followed; see --deref", Here()));
    } else if (name == "size") {
      if (type_->kind == kArray) return End(Read::kConstant, type_->full_count);
      if (type_->kind == kList && type_->is_sequence) {
        access_.size_ = 2;
        return End(Read::kNumber);
      }
      if (type_->kind == kList) return End(Read::kListSize);
      if (type_->kind == kText) return End(Read::kTextSize);
    }
    return Wrong(fmt::format("'{}' has no member '{}'", Here(), name));
  }

  Outcome Follow(uint64_t index) {
    if (type_->kind == kText) {
      operand_.labels = CharacterLabels(false);
      return End(Read::kTextChar, index);
    }
    if (type_->kind != kArray && type_->kind != kList) {
      return Wrong(fmt::format("'{}' has no elements", Here()));
    }
    const uint64_t most = type_->kind == kArray ? type_->count : UINT16_MAX;
    if (index >= most) {
      return Wrong(fmt::format("at most {} elements of '{}' are captured", most, Here()));
    }
    if (type_->kind == kList) {
      access_.steps_.back().bytes += type_->is_sequence ? 0 : 8;
      Act(Action::kList, index);
    }
    type_ = &type_->members[0].type;
    Skip(*type_, index);
    return {};
  }

  Outcome Finish(Reading reading) {
    const bool presence = reading == Reading::kPresence;
    while (IsWrapper(*type_)) {
      const bool nullable = type_->kind == kPointer || type_->kind == kOptional;
      if (nullable && (presence || HoldsAggregate(*type_))) {
        access_.size_ = type_->kind == kPointer ? 8 : 1;
        return {};
      }
      Unwrap();
    }
    WEFT_TRY(RequireCaptured());
    if (type_->kind == kText) {
      if (!presence) operand_.type = OperandType::kText;
      return End(presence ? Read::kTextPresence : Read::kText);
    }
    if (type_->kind == kStruct || type_->kind == kUnion) {
      return Wrong(fmt::format("'{}' is a struct; name one of its members", Here()));
    }
    if (type_->kind == kArray || type_->kind == kList) {
      return Wrong(fmt::format("'{0}' has elements; write {0}[0] or {0}.size", Here()));
    }
    if (type_->kind == kFloat) {
      // A wider one starts with the nearest double.
      access_.size_ = std::min<uint8_t>(type_->size, 8);
      operand_.type = type_->size == 4 ? OperandType::kFloat : OperandType::kDouble;
      return {};
    }
    access_.size_ = ScalarSize(*type_);
    access_.is_signed_ = type_->is_signed;
    operand_.labels = type_->kind == kChar ? CharacterLabels(type_->is_signed) : type_->labels;
    return {};
  }

  const Path& path_;
  FieldAccess& access_;
  Operand& operand_;
  const ValueType* type_ = nullptr;  // Null once the read has been chosen.
  size_t done_ = 0;
};

tl::expected<FieldAccess, Unresolved> FieldAccess::Plan(const EventClass& event, const Path& path,
                                                        Reading reading, Operand& operand) {
  FieldAccess access;
  access.has_marks_ = event.HasMarks();
  WEFT_TRY(Planner(path, access, operand).Run(event, reading));
  return access;
}

bool FieldAccess::Seek(Cursor& cursor) const {
  if (has_marks_ && !cursor.TakeMarks()) return false;
  for (const Step& step : steps_) {
    if (!cursor.Pass(step.bytes, step.numbers)) return false;
    uint8_t present = 0;
    uint16_t count = 0;
    switch (step.action) {
      case Step::Action::kStop:
        return true;
      case Step::Action::kSkip:
        if (!cursor.Skip(step.skipped, step.count)) return false;
        break;
      case Step::Action::kReference:
        if (cursor.Missing() || !cursor.Pass(0, 1)) return false;
        break;
      case Step::Action::kPointer:
        if (!cursor.Pass(8, 1)) return false;
        [[fallthrough]];
      case Step::Action::kOptional:
        if (!cursor.Take(present) || present == 0) return false;
        break;
      case Step::Action::kList:
        if (!cursor.Pass(0, 1) || !cursor.Take(count) || count <= step.count) return false;
        break;
    }
  }
  return true;
}

bool FieldAccess::LoadWord(Bytes body, uint64_t& word) const {
  Cursor cursor(body);
  if (!Seek(cursor)) return false;
  if (read_ == Read::kNumber) [[likely]] {
    return cursor.TakeNumber(size_, is_signed_, word);
  }
  // A list's size is known even when its elements could not be read.
  if (read_ == Read::kListSize) return cursor.Take(word);
  if (read_ == Read::kConstant || read_ == Read::kTextPresence) {
    word = read_ == Read::kConstant ? argument_ : !cursor.Marked(Mark::kNull);
    return true;
  }
  Text text;
  std::string scratch;
  if (!cursor.PeekText(text, scratch)) return false;
  if (read_ == Read::kTextSize) {
    word = cursor.Marked(Mark::kCut).value_or(text.size);
    return !text.cut || word != 0;
  }
  if (argument_ >= text.size) return false;
  word = text.data[argument_];
  return true;
}

bool FieldAccess::LoadText(Bytes body, Text& text, std::string& scratch) const {
  Cursor cursor(body);
  return Seek(cursor) && cursor.PeekText(text, scratch);
}

}  // namespace weft::filter
