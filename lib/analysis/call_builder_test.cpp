#include "analysis/call_builder.h"

#include "analysis/call_script.h"
#include "analysis/call_text.h"
#include "analysis/function_report.h"

namespace weft::analysis {
namespace {

constexpr uint32_t kTop = 1'000'000;
constexpr uint32_t kOtherStack = 9'000'000;

// Writes calls as in "main(a(b:threw))". A resumed one has ^ before it, and one without an entry ?.
class Sketch : public CallVisitor {
 public:
  explicit Sketch(const Catalog& catalog) : functions_(catalog.classes) {}

  void OnBegin(const Thread&, std::span<const Call> stack, const Event*) override {
    const Call& call = stack.back();
    text += stack.size() > 1 && just_began_ ? "(" : text.empty() ? "" : " ";
    text += (call.resumed ? "^" : "") + std::string(call.has_entry() ? "" : "?");
    text += functions_[call.function].name;
    just_began_ = true;
  }

  void OnEnd(const Thread&, std::span<const Call> stack) override {
    const Call& call = stack.back();
    if (!std::exchange(just_began_, false)) text += ')';
    if (call.outcome != Outcome::kReturned) text.append(":").append(OutcomeName(call.outcome));
    if (call.outcome == Outcome::kReturned && call.exit != nullptr) {
      const auto result = LoadUnchecked<uint64_t>(call.exit->body_data);
      if (result != 0) text += "=" + std::to_string(result);
    }
    if (call.spans_gap) text += '~';
  }

  std::string text;

 private:
  FunctionTable functions_;
  bool just_began_ = false;
};

class CallBuilderTest : public testing::Test, public CallScript {
 protected:
  std::string Calls(size_t batch = SIZE_MAX) const {
    Sketch sketch(catalog);
    Play(sketch, {}, batch);
    return sketch.text;
  }

  CallTotals Totals(uint32_t function, const Selectors& selectors = {}) const {
    FunctionReport report(catalog);
    Play(report, selectors);
    for (ReportRow& row : report.TakeRows()) {
      if (row.function == function) return row.totals;
    }
    return {};
  }

  const uint32_t main = Declare("main");
  const uint32_t a = Declare("a");
  const uint32_t b = Declare("b");
  const uint32_t c = Declare("c");
  const uint32_t inlined = Declare("inlined", SpanKind::kInlinable);
  const uint32_t swap = Declare("swapcontext", SpanKind::kCall);
  const uint32_t task = Declare("task", SpanKind::kCoroutine);
};

TEST_F(CallBuilderTest, Exceptions) {
  Enter(main, kTop);
  Enter(a, kTop - 4);
  Enter(b, kTop - 8);
  Add(EventRole::kUnwind, b, kTop - 8);
  Leaf(c, kTop - 8);
  Add(EventRole::kUnwind, a, kTop - 4);
  Return(main, kTop, 3);
  EXPECT_EQ(Calls(), "main(a(b:threw c):threw)=3");
  EXPECT_EQ(Totals(a).throws, 1);
  EXPECT_EQ(Totals(a).self, 30);
}

TEST_F(CallBuilderTest, LongjmpShowsInTheNextFrame) {
  Enter(main, kTop);
  for (int i = 0; i < 2; ++i) {
    Enter(a, kTop - 4);
    Enter(b, kTop - 8);
  }
  Leaf(c, kTop - 2);
  Enter(inlined, kTop - 4);
  Enter(inlined, kTop - 4);
  Return(main, kTop);
  EXPECT_EQ(Calls(), "main(a(b:left):left a(b:left):left c inlined:left inlined:left)");
}

TEST_F(CallBuilderTest, FramesWrapAround) {
  Enter(main, 2);
  Enter(a, UINT32_MAX - 2);
  Leaf(b, UINT32_MAX - 2);
  Return(main, 2);
  EXPECT_EQ(Calls(), "main(a:left b)");
}

TEST_F(CallBuilderTest, ATailCallerEndsWithItsCallee) {
  Enter(main, kTop);
  Enter(a, kTop - 4);
  Enter(inlined, kTop - 4);
  Jump(inlined, kTop - 4, b);
  Jump(a, kTop - 4, b);
  Enter(b, kTop - 4);
  Return(b, kTop - 4, 7);
  Enter(a, kTop - 4);
  Jump(a, kTop - 4, c);
  Leaf(b, kTop - 4);
  Return(main, kTop);
  EXPECT_EQ(Calls(), "main(a(inlined(b=7)=7)=7 a:tail_call b)");
}

TEST_F(CallBuilderTest, AnEndlessChainOfTailCallsTakesBoundedMemory) {
  struct Deepest : CallVisitor {
    void OnEnd(const Thread&, std::span<const Call> stack) override {
      depth = std::max(depth, stack.size());
    }
    size_t depth = 0;
  } deepest;
  for (int i = 0; i < 50'000; ++i) {
    Enter(a, kTop);
    Jump(a, kTop, a);
  }
  Leaf(a, kTop);
  Play(deepest);
  EXPECT_LE(deepest.depth, 10'000);
  EXPECT_EQ(Totals(a).calls, 50'001);
  EXPECT_EQ(Totals(a).total, now - 10);
}

TEST_F(CallBuilderTest, InlinedCopiesShareAFrameEvenWithThemselves) {
  Enter(a, kTop);
  Enter(inlined, kTop);
  Leaf(inlined, kTop);
  Leaf(b, kTop - 4);
  Return(inlined, kTop);
  Return(a, kTop);
  EXPECT_EQ(Calls(), "a(inlined(inlined b))");
}

TEST_F(CallBuilderTest, SignalHandlersNestOnAnyStack) {
  Enter(main, kTop);
  Enter(a, kTop - 5000);
  // Far away, in an array of main's, and just above the whole stack.
  for (const uint32_t stack : {kOtherStack, kTop - 300, kTop + 2000}) {
    Enter(b, stack);
    Leaf(c, stack - 4);
    Return(b, stack);
  }
  Return(a, kTop - 5000);
  Enter(a, kTop - 5000);
  Enter(b, kOtherStack);  // It leaves by siglongjmp.
  Leaf(c, kTop - 5000);
  Return(main, kTop);
  EXPECT_EQ(Calls(), "main(a(b(c) b(c) b(c)) a(b:left):left c)");
}

TEST_F(CallBuilderTest, ACallWronglyTakenForEndedComesBack) {
  Enter(main, kTop);
  Enter(a, kTop - 5000);
  Leaf(b, kTop - 300);
  Return(a, kTop - 5000, 1);
  Return(main, kTop);
  EXPECT_EQ(Calls(/*batch=*/1), "main(a:left b ^a=1)");
}

TEST_F(CallBuilderTest, FibersAreSuspendedAtTheirSwitches) {
  constexpr uint32_t kFirst = kOtherStack;
  constexpr uint32_t kSecond = kOtherStack + 256;
  Enter(main, kTop);
  Enter(swap, kTop);
  Enter(a, kFirst);
  Enter(swap, kFirst);
  Enter(b, kSecond);
  Enter(swap, kSecond);
  Return(swap, kFirst);
  Return(a, kFirst, 1);
  Return(swap, kTop);
  Enter(swap, kTop);
  Return(swap, kSecond);
  Return(b, kSecond, 2);
  Return(swap, kTop);
  Return(main, kTop);
  EXPECT_EQ(
      Calls(),
      "main(swapcontext(a(swapcontext:suspended):suspended b(swapcontext:suspended):suspended "
      "^a(^swapcontext)=1) swapcontext(^b(^swapcontext)=2))");
  EXPECT_EQ(Totals(a).calls, 1);
  EXPECT_EQ(Totals(a).max, 20);
}

TEST_F(CallBuilderTest, FibersWithoutAProbeOnTheSwitch) {
  Enter(main, kTop);
  Enter(c, kTop - 4);
  Enter(a, kOtherStack);
  Return(c, kTop - 4);
  Enter(c, kTop - 4);
  Leaf(b, kOtherStack - 4);
  Return(a, kOtherStack, 1);
  Return(c, kTop - 4);
  Return(main, kTop);
  EXPECT_EQ(Calls(), "main(c(a:left) c(^a(b)=1))");
  EXPECT_EQ(Totals(a).calls, 1);
}

TEST_F(CallBuilderTest, CoroutinesMoveBetweenThreads) {
  for (const uint64_t address : {64, 128}) {
    Enter(task, kTop, address);
    Add(EventRole::kSuspend, task, kTop, address);
  }
  Add(EventRole::kUnwind, task, kTop, 128);
  tid = 2;
  Enter(a, kOtherStack);
  Add(EventRole::kResume, task, kOtherStack - 4, 64);
  Leaf(b, kOtherStack - 8);
  Return(task, kOtherStack - 4, 64);
  Return(a, kOtherStack);
  EXPECT_EQ(Calls(), "task:suspended task:suspended ^task:destroyed a(^task(b)=64)");
  EXPECT_EQ(Totals(task).calls, 2);
  EXPECT_EQ(Totals(task).throws, 0);
  EXPECT_EQ(Totals(task).max, 40);
}

TEST_F(CallBuilderTest, ATraceCanStartAndEndInsideCalls) {
  Leaf(b, kTop - 8);
  Return(a, kTop - 4, 5);
  Enter(c, kTop - 4);
  EXPECT_EQ(Calls(), "b ?a=5 c:unfinished");
  EXPECT_EQ(Totals(a).calls, 0);
}

TEST_F(CallBuilderTest, OnlyCallsAcrossAGapAreMarked) {
  Enter(main, kTop);
  Leaf(c, kTop - 4);
  Enter(a, kTop - 4);
  gaps.push_back({0, 0, now, now + 10, 2});
  Return(b, kTop - 4);
  Leaf(c, kTop - 4);
  Return(main, kTop);
  EXPECT_EQ(Calls(), "main(c a:exit_lost~ ?b c)~");
}

TEST_F(CallBuilderTest, RecursionCountsOnceWhicheverCallsAreSelected) {
  Enter(a, kTop, 3);
  Enter(b, kTop - 4);
  Enter(a, kTop - 8, 2);
  Enter(a, kTop - 12, 1);
  Return(a, kTop - 12, 9);
  Return(a, kTop - 8);
  Return(b, kTop - 4);
  Return(a, kTop);
  const auto total = [&](const char* filter) {
    return Totals(a, {.filter = filter::Expression::Parse(filter).value()}).total;
  };
  EXPECT_EQ(Totals(a).total, 70);
  EXPECT_EQ(total("x != 2"), 70);
  EXPECT_EQ(total("x < 3"), 30);
  EXPECT_EQ(total("retval == 9"), 10);
  EXPECT_EQ(Totals(a, {.events = {.exclude = {"b"}}}).self, 50);
}

}  // namespace
}  // namespace weft::analysis
