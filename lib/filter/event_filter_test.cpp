#include "filter/event_filter.h"

#include <gmock/gmock.h>

namespace weft::filter {
namespace {

using enum ValueKind;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

ValueType Int(uint8_t size = 4, bool is_signed = true) { return {kInteger, size, is_signed}; }
ValueType Of(ValueKind kind, ValueType inner) {
  return {.kind = kind, .members = {{.type = std::move(inner)}}};
}

class EventFilterTest : public testing::Test {
 protected:
  template <typename... Values>
  void Add(std::string name, ValueType type, const Values&... values) {
    event_.fields.push_back({std::move(name), "", std::move(type)});
    (fields_.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  }

  void AddMark(uint16_t number, Mark state, uint64_t detail = 0) {
    uint8_t mark[11];
    StoreUnchecked(StoreUnchecked(StoreUnchecked(mark, number), state), detail);
    marks_.append(std::begin(mark), std::end(mark));
  }

  std::vector<uint8_t> Body() const {
    std::string body = fields_;
    if (event_.HasMarks()) body = static_cast<char>(marks_.size() / 11) + marks_ + fields_;
    return {body.begin(), body.end()};
  }

  bool Passes(const std::string& source) const {
    return EventFilter::Bind(Expression::Parse(source).value(), event_)
        .Matches(Body(), {.pid = 7, .tid = 8, .cpu = 1, .process_name = "server"});
  }

  void ExpectTrue(std::initializer_list<std::string> sources) const {
    for (const std::string& source : sources) EXPECT_TRUE(Passes(source)) << source;
  }

  // Neither it nor its opposite holds.
  void ExpectVoid(std::initializer_list<std::string> sources) const {
    for (const std::string& source : sources) {
      EXPECT_FALSE(Passes(source) || Passes("!(" + source + ")")) << source;
    }
  }

  std::vector<std::string> Warnings(const std::string& source) const {
    const EventClass other{.fields = {{"retval", "", Int()}}};
    const EventClass* classes[] = {&other, &event_};
    std::vector<std::string> messages;
    for (const Diagnostic& warning : Audit(Expression::Parse(source).value(), classes)) {
      messages.push_back(warning.message);
    }
    return messages;
  }

 private:
  EventClass event_;
  std::string marks_;
  std::string fields_;
};

TEST_F(EventFilterTest, Numbers) {
  Add("small", Int(1), int8_t{-3});
  Add("huge", Int(8, false), UINT64_MAX);
  Add("wide", Int(16), int64_t{-5}, int64_t{-1});
  Add("wider", Int(16), int64_t{5}, int64_t{1});
  Add("extended", {kFloat, 10}, 2.5, uint64_t{0}, uint64_t{0});
  Add("ok", {kBool}, true);
  Add("wait", Of(kDuration, Int(8)), int64_t{20});
  ExpectTrue({"small == -3", "huge == -1", "huge == 0xffffffffffffffffULL", "wide == -5",
              "extended > 2", "extended == 0x1.4p1", "ok == true", "wait == 024 /* octal */",
              "wait & 4 == 4", "-1 >> 63 == 1", ".5 < 1e0"});
  ExpectVoid({"wider > 0", "1 << 64", "1 >> small", "extended & 1", "ok || absent"});
}

TEST_F(EventFilterTest, EnumsAndCharacters) {
  Add("state",
      {.kind = kEnum, .size = 2, .is_signed = true, .labels = {{"kIdle", 0}, {"kBad", ~0ul}}},
      int16_t{-1});
  Add("c", {kChar}, '*');
  ExpectTrue({"state == -1", "state == 'kBad'", "'kB*' == state", "state != 'kIdle'", "c == 42",
              R"(c == '\*')", "c != 'x'"});
}

TEST_F(EventFilterTest, TextAndItsMarks) {
  for (const char* name : {"plain", "same", "cut"}) Add(name, {kText}, "a*b\\c");
  Add("null", {kText}, "");
  Add("binary", {kText}, R"(a\0\\)");
  AddMark(2, Mark::kCut, 300);
  AddMark(3, Mark::kNull);
  AddMark(4, Mark::kEscaped);
  ExpectTrue({R"(plain == "a\*b\\c")", "plain == '*b*'", "plain != 'a'", "plain == same",
              "plain.size == 5", "plain[0] == 'a'", "plain != nullptr", "cut == 'a*'",
              "cut != '*c'", "cut != plain", "cut.size == 300", "null == nullptr",
              R"(binary == "a\x00\\")", "binary.size == 3", "'ab' == 'a*'", "'a*' == 'ab'"});
  ExpectVoid({"null == ''", "plain == 1", "plain < same", "plain", "plain[5]"});
}

TEST_F(EventFilterTest, NestedValues) {
  const ValueType pair{.kind = kStruct, .members = {{"name", "", {kText}}, {"n", "", Int()}}};
  ValueType array = Of(kArray, Int(2));
  array.count = 2;
  array.full_count = 100;
  Add("list", Of(kList, pair), uint64_t{9}, uint16_t{2}, "x", 1, "yy", 2);
  Add("array", array, int16_t{5}, int16_t{6});
  Add("p", Of(kPointer, pair), uint64_t{0x1000}, true, "z", 3);
  Add("none", Of(kOptional, Int()), false);
  Add("some", Of(kOptional, Int()), true, 0);
  Add("bad", Of(kReference, Int()), 0);
  Add("good", Of(kReference, Int()), 4);
  AddMark(5, Mark::kUnreadable, 8);
  ExpectTrue({"list.size == 9", "list[1].name == 'yy' && list[1].n == 2", "array[1] == 6",
              "array.size == 100", "p.n == 3 && p->name == 'z'", "p == 0x1000", "none == nullptr",
              "some == 0 && some != nullptr", "good == 4", "list.size > 2 || list[2].n"});
  ExpectVoid({"list[2].n", "array[2]", "none == 0", "bad == 0", "list", "p.absent", "good.size"});
}

TEST_F(EventFilterTest, Contexts) {
  ExpectTrue({"$ctx.vpid == 7 && $ctx.vtid == 8 && $ctx.cpu_id == 1", "$ctx.procname == 's*'"});
  ExpectVoid({"$ctx.absent", "$app.shop:user == 1"});
}

TEST_F(EventFilterTest, RunsWhateverIsWithinTheLimits) {
  Add("n", Int(), 1);
  std::string chain = "n";
  while (chain.size() < kMaxSourceSize - 2) chain += "&n";
  std::string logic = "n||n&&n";
  for (uint32_t i = 0; i < kMaxNesting; ++i) logic.insert(0, "!n||n&&(").append(")");
  std::string deep = "n";
  for (uint32_t i = 1; i < kMaxStackDepth; ++i) deep.insert(0, "n&(").append(")");
  ExpectTrue({chain, logic, deep});
  EXPECT_THAT(Expression::Parse("n&(" + deep + ")").error().message, HasSubstr("32 values"));
}

TEST_F(EventFilterTest, WarnsOfWhatCannotMatch) {
  Add("o", {.kind = kStruct, .members = {{"limit", "", Int()}}}, 1);
  Add("state", {.kind = kEnum, .size = 1, .labels = {{"kIdle", 0}}}, uint8_t{0});
  Add("password", {kSecret}, uint8_t{0});
  EXPECT_THAT(Warnings("o.limit > 1 && state == 'kIdle'"), IsEmpty());
  EXPECT_THAT(Warnings("x || o.limt"),
              ElementsAre("no selected event has a field 'x'", "'o' has no member 'limt'"));
  EXPECT_THAT(Warnings("retval || state"), ElementsAre(HasSubstr("no one event")));
  EXPECT_THAT(Warnings("o.limit == 'a'"), ElementsAre(HasSubstr("is a number")));
  EXPECT_THAT(Warnings("state == 'kBusy'"), ElementsAre(HasSubstr("no value of 'state'")));
  EXPECT_THAT(Warnings("password == 'a'"), ElementsAre("'password' is secret"));
}

}  // namespace
}  // namespace weft::filter
