#include "schema/value.h"

#include <cmath>
#include <limits>

#include <gtest/gtest.h>

#include "schema/event_shape.h"
#include "schema/log_message.h"
#include "schema/value_json.h"
#include "schema/value_text.h"

namespace weft {
namespace {

using namespace std::string_literals;

const ValueType kInt{.kind = ValueKind::kInteger, .size = 4, .is_signed = true};
const ValueType kLong{.kind = ValueKind::kInteger, .size = 8, .is_signed = true};
const ValueType kDouble{.kind = ValueKind::kFloat, .size = 8};
const ValueType kText{.kind = ValueKind::kText};
const std::string kNoMarks = "\0"s;

template <typename... T>
std::string Raw(const T&... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

std::string MarkOn(uint16_t number, Mark mark, uint64_t detail = 0) {
  return Raw(number, mark, detail);
}

ValueType Holding(ValueKind kind, const ValueType& inner) {
  return {.kind = kind, .members = {{"", "", inner}}};
}

Bytes AsBytes(const std::string& body) {
  return {reinterpret_cast<const uint8_t*>(body.data()), body.size()};
}

// Also checks that the shape and the decoder agree on where the event ends.
void Expect(const ValueType& type, const std::string& body, const std::string& text,
            const std::string& json, const std::string& incomplete = "") {
  SCOPED_TRACE(text);
  const EventClass event{.fields = {{"v", "", type}}};
  ASSERT_TRUE(CheckEventClass(event));
  const Bytes bytes = AsBytes(body);
  const EventShape shape(event);
  DecodedEvent decoded;
  for (size_t size = 0; size <= bytes.size(); ++size) {
    const uint8_t* end = bytes.data() + size;
    ASSERT_EQ(shape.Skip(bytes.data(), end), size == bytes.size() ? end : nullptr);
    ASSERT_EQ(decoded.Decode(event, bytes.first(size)).size(), size == bytes.size() ? 1 : 0);
  }
  const Value& value = decoded.Decode(event, bytes)[0];
  std::string out;
  AppendValueText(out, value);
  EXPECT_EQ(out, text);
  std::string why;
  out.clear();
  AppendValueJson(out, value, "v", why);
  EXPECT_EQ(out, json);
  EXPECT_EQ(why, incomplete);
}

TEST(Value, IntegersBeyondADoubleAreStringsInJson) {
  Expect(kInt, Raw(-5), "-5", "-5");
  Expect(kLong, Raw(int64_t{1} << 53), "9007199254740992", "9007199254740992");
  Expect(kLong, Raw(-(int64_t{1} << 53) - 1), "-9007199254740993", R"("-9007199254740993")");
  const ValueType wide{.kind = ValueKind::kInteger, .size = 16, .is_signed = true};
  Expect(wide, Raw(int64_t{-2}, int64_t{-1}), "-2", "-2");
  Expect(wide, Raw(int64_t{0}, INT64_MIN), "-170141183460469231731687303715884105728",
         R"("-170141183460469231731687303715884105728")");
}

TEST(Value, Scalars) {
  Expect({.kind = ValueKind::kBool}, "\1", "true", "true");
  Expect({.kind = ValueKind::kChar, .is_signed = true}, "\xff", R"('\xff')", "-1");
  Expect({.kind = ValueKind::kAddress}, Raw(uint64_t{0xabc}), "0xabc", R"("0xabc")");
  const ValueType level{
      .kind = ValueKind::kEnum, .size = 1, .is_signed = true, .labels = {{"kLow", UINT64_MAX}}};
  Expect(level, "\xff", "kLow", R"("kLow")");
  Expect(level, "\3", "3", "3");
  Expect({.kind = ValueKind::kSecret}, "\0"s, "<secret>", R"("<secret>")", R"("v":"secret")");
}

TEST(Value, FloatsReadBackExactly) {
  Expect({.kind = ValueKind::kFloat, .size = 4}, Raw(0.1F), "0.1", "0.1");
  Expect(kDouble, Raw(-0.0), "-0", "-0.0");
  Expect(kDouble, Raw(1e300), "1e+300", "1e+300");
  Expect(kDouble, Raw(-std::numeric_limits<double>::infinity()), "-inf", R"("-inf")");
  Expect(kDouble, Raw(-std::nan("")), "nan", R"("nan")");
  if (std::numeric_limits<long double>::digits != 64) return;
  Expect({.kind = ValueKind::kFloat, .size = 10}, Raw(1.0, uint64_t{1} << 63 | 1, uint64_t{0x3fff}),
         "1.0000000000000000001", "1.0000000000000000001");
  const std::string one_and_a_bit = "1.00000000000000000000000000000000019";
  Expect({.kind = ValueKind::kFloat, .size = 16}, Raw(1.0, uint64_t{1}, uint64_t{0x3fff} << 48),
         one_and_a_bit, one_and_a_bit);
}

TEST(Value, TextStaysText) {
  Expect(kText, "\0a\"\x1b[2J\0"s, R"("a\"\x1b[2J")", R"("a\"\u001b[2J")");
  Expect(kText, "\0é\xff\0"s, R"("é\xff")", "\"é\uFFFD\"", R"("v":"not UTF-8")");
  Expect(kText, "\0<secret>\0"s, R"("<secret>")", R"("<secret>")");
  Expect(kText, "\1" + MarkOn(0, Mark::kNull) + '\0', "null", "null");
  Expect(kText, "\1" + MarkOn(0, Mark::kUnreadable, 16) + '\0', "<unreadable 0x10>",
         R"("<unreadable 0x10>")", R"("v":"unreadable")");
  Expect(kText, "\2" + MarkOn(0, Mark::kCut, 99) + MarkOn(0, Mark::kEscaped) + R"(a\0\\)" + '\0',
         R"("a\x00\\"…)", R"("a\u0000\\…")", R"("v":"cut")");
}

TEST(Value, MarksFindTheirValuesOuterBeforeInner) {
  const ValueType order{
      .kind = ValueKind::kStruct,
      .members = {{"id", "", kInt}, {"tags", "", Holding(ValueKind::kList, kText)}}};
  Expect(Holding(ValueKind::kReference, order),
         "\1" + MarkOn(3, Mark::kNotFollowed, 32) + Raw(4, uint64_t{5}, uint16_t{2}) + "a\0\0"s,
         R"({id=4, tags=["a", <not followed 0x20>, … 3 more]})",
         R"({"id":4,"tags":{"size":5,"items":["a","<not followed 0x20>"]}})",
         R"("v.tags.items":"cut","v.tags.items[1]":"not followed")");
}

TEST(Value, Wrappers) {
  const ValueType pointer = Holding(ValueKind::kPointer, kInt);
  Expect(pointer, kNoMarks + Raw(uint64_t{16}, true, 7), "0x10->7",
         R"({"address":"0x10","value":7})");
  Expect(pointer, kNoMarks + Raw(uint64_t{0}, false), "null", "null");
  Expect(Holding(ValueKind::kOptional, kInt), Raw(false), "nullopt", "null");
  Expect(Holding(ValueKind::kOptional, kInt), Raw(true, 3), "3", "3");
  ValueType duration = Holding(ValueKind::kDuration, kInt);
  duration.unit = "ms";
  Expect(duration, Raw(5), "5ms", R"({"count":5,"unit":"ms"})");
  ValueType array = Holding(ValueKind::kArray, kText);
  array.count = array.full_count = 2;
  Expect(array, "\0a\0b\0"s, R"(["a", "b"])", R"(["a","b"])");
}

TEST(Value, MalformedTypesAreRefused) {
  ValueType huge = Holding(ValueKind::kArray, kInt);
  huge.count = UINT32_MAX;
  ValueType deep = kInt;
  for (int i = 0; i < 100; ++i) deep = Holding(ValueKind::kOptional, deep);
  for (const ValueType& type : {huge, deep, ValueType{.kind = ValueKind::kList},
                                ValueType{.kind = ValueKind::kInteger, .size = 3}}) {
    EXPECT_FALSE(CheckEventClass({.fields = {{"v", "", type}}}));
  }
}

TEST(LogMessage, AppliesTheFormatAndNeverTrustsIt) {
  const EventClass event{.fields = {{"a", "", kInt}, {"b", "", kText}, {"c", "", kDouble}}};
  const std::string body = kNoMarks + Raw(-6) + "host\0"s + Raw(2.5);
  DecodedEvent decoded;
  const std::span<const Value> fields = decoded.Decode(event, AsBytes(body));
  EXPECT_EQ(LogMessage("retry %+04d of %.2s, %8.3f%%", fields), "retry -006 of ho,    2.500%");
  EXPECT_EQ(LogMessage("[%*s] %g", fields), "[host  ] 2.5");
  EXPECT_EQ(LogMessage("%3$.0e %1$x %1$hhu", fields), "2e+00 fffffffa 250");
  EXPECT_EQ(LogMessage("%s %d %n|%s %y %", fields), "-6 host |%s %y %");
  EXPECT_EQ(LogMessage("%99999999999d", fields).size(), 4096);
}

}  // namespace
}  // namespace weft
