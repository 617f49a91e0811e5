// Random filters, each computed by ordinary C++ as its text is written, against the compiled form.
#include <fnmatch.h>

#include <cmath>
#include <optional>
#include <random>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "filter/event_filter.h"

namespace weft::filter {
namespace {

using Number = std::variant<int64_t, double>;

struct Sample {
  std::string text;
  int level = 0;                // Of its outermost operator, in the table of docs/filters.md.
  std::optional<Number> value;  // None if evaluating it rejects the event.
};

bool IsTrue(Number number) {
  return std::visit([](auto value) { return value != 0; }, number);
}

class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed), text_(Letters("ab")) {
    for (int64_t& integer : integers_) integer = Integer();
    single_ = static_cast<float>(Real());
  }

  static EventClass Class() {
    const ValueType integer{ValueKind::kInteger, 8, true};
    return {.fields = {{"s", "", {ValueKind::kText}},
                       {"v", "", {.kind = ValueKind::kList, .members = {{.type = integer}}}},
                       {"f", "", {ValueKind::kFloat, 4}}}};
  }

  std::vector<uint8_t> Body() const {
    std::vector<uint8_t> body(2 + text_.size() + 10 + sizeof integers_ + sizeof single_);
    uint8_t* out = std::ranges::copy(text_, body.data() + 1).out + 1;
    out = StoreUnchecked(StoreUnchecked(out, uint64_t{kCount}), uint16_t{kCount});
    StoreUnchecked(StoreUnchecked(out, integers_), single_);
    return body;
  }

  Sample Make(int depth, bool real_allowed) {
    if (depth == 0 || Below(8) == 0) return Leaf(real_allowed);
    const int level = 1 + Below(9);
    if (level == 1) return Unary(depth, real_allowed);
    const Sample left = Make(depth - 1, level > 5);
    const Sample right =
        level == 2 && Below(4) != 0 ? Constant(Below(66)) : Make(depth - 1, level > 5);
    static const std::vector<std::vector<std::string>> kSpellings = {
        {"<<", ">>"}, {"&"}, {"^"}, {"|"}, {"<", "<=", ">", ">="}, {"==", "!="}, {"&&"}, {"||"}};
    const std::string& op = kSpellings[level - 2][Below(kSpellings[level - 2].size())];
    return {fmt::format("{} {} {}", Within(left, level), op, Within(right, level - 1)), level,
            Apply(op, left.value, right.value)};
  }

 private:
  static constexpr size_t kCount = 12;

  size_t Below(size_t limit) { return random_() % limit; }
  int64_t Integer() { return Below(3) == 0 ? random_() >> Below(64) : Below(7) - 2; }
  double Real() { return Below(20) == 0 ? NAN : static_cast<double>(Integer()) / 2; }

  std::string Letters(std::string_view alphabet) {
    std::string text(Below(6), ' ');
    for (char& c : text) c = alphabet[Below(alphabet.size())];
    return text;
  }

  static std::string Within(const Sample& sample, int level) {
    return sample.level > level ? "(" + sample.text + ")" : sample.text;
  }

  Sample Constant(uint64_t word) {
    const std::string forms[] = {fmt::format("{}", word), fmt::format("0{:o}", word),
                                 fmt::format("{:#x}", word)};
    return {forms[Below(3)], 0, static_cast<int64_t>(word)};
  }

  Sample Leaf(bool real_allowed) {
    const size_t choice = Below(real_allowed ? 7 : 5);
    if (choice < 2) return Constant(Integer());
    if (choice < 4) {
      const size_t index = Below(kCount + 1);
      return {fmt::format("v[{}]", index), 0,
              index < kCount ? std::optional<Number>(integers_[index]) : std::nullopt};
    }
    if (choice == 4) {
      const std::string pattern = Letters("ab**");
      return {"s == '" + pattern + "'", 7,
              int64_t{fnmatch(pattern.c_str(), text_.c_str(), 0) == 0}};
    }
    if (choice == 5) return {"f", 0, double{single_}};
    const double real = static_cast<double>(Integer()) / 2;
    return {fmt::format("{:.17e}", real), 1, real};
  }

  Sample Unary(int depth, bool real_allowed) {
    const char op = "+-!~"[Below(4)];
    Sample sample = Make(depth - 1, op == '!' || (real_allowed && op != '~'));
    sample.text = op + Within(sample, 1);
    sample.level = 1;
    if (!sample.value || op == '+') return sample;
    if (op == '!') {
      sample.value = int64_t{!IsTrue(*sample.value)};
    } else if (const auto* integer = std::get_if<int64_t>(&*sample.value)) {
      sample.value = op == '~' ? ~*integer : static_cast<int64_t>(-static_cast<uint64_t>(*integer));
    } else {
      sample.value = -std::get<double>(*sample.value);
    }
    return sample;
  }

  static std::optional<Number> Apply(const std::string& op, std::optional<Number> left,
                                     std::optional<Number> right) {
    if (!left) return std::nullopt;
    if (op == (IsTrue(*left) ? "||" : "&&")) return int64_t{IsTrue(*left)};
    if (!right) return std::nullopt;
    if (op == "&&" || op == "||") return int64_t{IsTrue(*right)};
    if (op == "&") return std::get<int64_t>(*left) & std::get<int64_t>(*right);
    if (op == "^") return std::get<int64_t>(*left) ^ std::get<int64_t>(*right);
    if (op == "|") return std::get<int64_t>(*left) | std::get<int64_t>(*right);
    if (op == "<<" || op == ">>") {
      const uint64_t bits = std::get<int64_t>(*left);
      const int64_t count = std::get<int64_t>(*right);
      if (count < 0 || count > 63) return std::nullopt;
      return static_cast<int64_t>(op == "<<" ? bits << count : bits >> count);
    }
    const auto compare = [&](auto a, auto b) -> int64_t {
      if (op == "<") return a < b;
      if (op == "<=") return a <= b;
      if (op == ">") return a > b;
      if (op == ">=") return a >= b;
      return op == "==" ? a == b : a != b;
    };
    return std::visit(compare, *left, *right);
  }

  std::mt19937_64 random_;
  std::string text_;
  int64_t integers_[kCount] = {};
  float single_ = 0;
};

TEST(RandomFilters, AgreeWithDirectComputation) {
  const EventClass event = Generator::Class();
  int passed = 0;
  constexpr int kRounds = 30000;
  for (int seed = 0; seed < kRounds; ++seed) {
    Generator generator(seed);
    const Sample sample = generator.Make(1 + seed % 5, true);
    const auto parsed = Expression::Parse(sample.text);
    ASSERT_TRUE(parsed) << sample.text << ": " << parsed.error().message;
    const bool expected = sample.value && IsTrue(*sample.value);
    ASSERT_EQ(EventFilter::Bind(*parsed, event).Matches(generator.Body(), {}), expected)
        << "seed " << seed << ": " << sample.text;
    passed += expected;
  }
  EXPECT_GT(passed, kRounds / 4);
  EXPECT_LT(passed, kRounds * 3 / 4);
}

TEST(RandomFilters, DamagedOnesAreRefusedWithAPlaceOrRun) {
  const EventClass event = Generator::Class();
  std::mt19937 random(1);
  for (int seed = 0; seed < 20000; ++seed) {
    Generator generator(seed);
    std::string text = generator.Make(3, true).text;
    text[random() % text.size()] = "()[].'\"\\$sf*&=<0 \xc3"[random() % 19];
    if (const auto parsed = Expression::Parse(text)) {
      std::vector<uint8_t> body = generator.Body();
      body.resize(random() % body.size());
      EventFilter::Bind(*parsed, event).Matches(body, {});
    } else {
      ASSERT_LE(parsed.error().where.begin, text.size()) << text;
      ASSERT_EQ(parsed.error().Lines(text).size(), 3u);
    }
  }
}

}  // namespace
}  // namespace weft::filter
