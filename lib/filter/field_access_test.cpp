// In events of random shapes, a filter finds each value that the readers' decoder finds.
#include <random>

#include <gtest/gtest.h>

#include "filter/event_filter.h"
#include "schema/event_shape.h"
#include "schema/value.h"

namespace weft::filter {
namespace {

using enum ValueKind;

class RandomEvent {
 public:
  explicit RandomEvent(uint32_t seed) : random_(seed) {
    event.fields = Members(3);
    for (const Field& field : event.fields) Encode(field.type);
    if (!event.HasMarks()) return;
    marks_.insert(marks_.begin(), marks_.size() / kMarkSize);
    body.insert(body.begin(), marks_.begin(), marks_.end());
  }

  EventClass event;
  std::vector<uint8_t> body;

 private:
  std::vector<Field> Members(int depth) {
    std::vector<Field> members(1 + random_() % 4);
    for (size_t i = 0; i < members.size(); ++i)
      members[i] = {{'m', char('0' + i)}, "", Type(depth)};
    return members;
  }

  ValueType Type(int depth) {
    constexpr ValueKind kKinds[] = {kInteger, kText, kSecret,   kFloat,   kStruct,
                                    kArray,   kList, kOptional, kPointer, kReference};
    ValueType type{kKinds[random_() % (depth > 0 ? 10 : 4)]};
    if (type.kind == kInteger) type = {kInteger, uint8_t(1 << random_() % 4), random_() % 2 == 0};
    if (type.kind == kFloat) type.size = 10;
    if (type.kind == kStruct) type.members = Members(depth - 1);
    if (type.kind >= kArray && type.kind != kSecret) type.members = {{.type = Type(depth - 1)}};
    if (type.kind == kArray) type.full_count = type.count = 1 + random_() % 3;
    return type;
  }

  static void Put(std::vector<uint8_t>& out, uint64_t number, int size) {
    for (int i = 0; i < size; ++i) out.push_back(i < 8 ? number >> 8 * i : 0);
  }

  void Encode(const ValueType& type, bool in_marked = false) {
    const bool marked = (type.kind == kReference || type.kind == kText) && !in_marked &&
                        marks_.size() < 100 * kMarkSize && random_() % 4 == 0;
    if (marked) {
      Put(marks_, number_, 2);
      Put(marks_, static_cast<uint8_t>(Mark::kUnreadable), 9);
    }
    in_marked |= marked;
    number_ += CanBeMarked(type.kind);
    size_t times = type.kind == kArray ? type.count : 1;
    if (type.kind == kList || type.kind == kPointer) Put(body, 50, 8);
    if (type.kind == kList || type.kind == kPointer || type.kind == kOptional) {
      times = in_marked ? 0 : random_() % (type.kind == kList ? 4 : 2);
      Put(body, times, type.kind == kList ? 2 : 1);
    }
    if (type.kind == kText && !in_marked) body.insert(body.end(), random_() % 5, 'a');
    if (type.kind == kText || type.kind == kSecret) body.push_back(0);
    if (type.kind == kInteger) Put(body, in_marked ? 0 : random_(), type.size);
    if (type.kind == kFloat) Put(body, 0, 24);
    for (; times > 0; --times) {
      for (const Field& member : type.members) Encode(member.type, in_marked);
    }
  }

  std::mt19937_64 random_;
  std::vector<uint8_t> marks_;
  uint32_t number_ = 0;
};

// Returns how many values it checked.
int Check(const RandomEvent& sample, const Value& value, const std::string& path, bool readable) {
  readable = readable && !value.is_absent();
  if (value.kind() == kInteger || value.kind() == kText) {
    const std::string source = value.kind() == kText ? fmt::format("{} == '{}'", path, value.text)
                                                     : fmt::format("{} == {}", path, value.Word());
    const auto filter = EventFilter::Bind(Expression::Parse(source).value(), sample.event);
    EXPECT_EQ(filter.Matches(sample.body, {}), readable) << source;
    return 1;
  }
  int checked = 0;
  for (size_t i = 0; i < value.children().size(); ++i) {
    const Value& child = value.children()[i];
    std::string step;
    if (value.kind() == kStruct) step = "." + child.field->name;
    if (value.kind() == kArray || value.kind() == kList) step = fmt::format("[{}]", i);
    checked += Check(sample, child, path + step, readable);
  }
  return checked;
}

TEST(FieldAccess, AgreesWithTheDecoder) {
  int checked = 0;
  DecodedEvent decoded;
  for (uint32_t seed = 0; seed < 5000; ++seed) {
    SCOPED_TRACE(seed);
    const RandomEvent sample(seed);
    ASSERT_TRUE(CheckEventClass(sample.event));
    const std::span<const Value> fields = decoded.Decode(sample.event, sample.body);
    ASSERT_EQ(fields.size(), sample.event.fields.size());
    for (const Value& field : fields) checked += Check(sample, field, field.field->name, true);
  }
  EXPECT_GT(checked, 5000);
}

}  // namespace
}  // namespace weft::filter
