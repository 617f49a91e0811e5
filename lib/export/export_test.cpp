#include "export/export.h"

#include <filesystem>
#include <fstream>

#include <gmock/gmock.h>

#include "base/file.h"
#include "ctf/trace_writer.h"
#include "schema/event_layout.h"

namespace weft::exporting {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Writes one thread's calls of functions that take an int `n` and return an int.
class ExportTest : public testing::Test {
 protected:
  enum Function : uint32_t { kOuter, kMiddle, kInner };

  void SetUp() override {
    folder_ = testing::TempDir() + "weft-export-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    sink_ = std::move(ctf::CreateTraceWriter(Path("trace"), 0).value());
    ASSERT_TRUE(sink_->DeclareProcess({.pid = 10, .name = "demo"}));
    uint32_t id = 0;
    for (const char* name : {"outer", "middle", "in;ner"}) {
      for (const EventRole role : {EventRole::kEntry, EventRole::kReturn}) {
        const Field field{
            role == EventRole::kEntry ? "n" : "retval", "int", {ValueKind::kInteger, 4, true}};
        ASSERT_TRUE(sink_->DeclareClass(id, {.provider = "app",
                                             .subject = name,
                                             .role = role,
                                             .span = SpanKind::kFunction,
                                             .span_id = id / 2 + 1,
                                             .fields = {field}}));
        ++id;
      }
    }
  }

  void TearDown() override { fs::remove_all(folder_); }

  std::string Path(const std::string& name) const { return folder_ + "/" + name; }

  void Enter(uint64_t time, Function function, int n = 0) {
    Write(time, 2 * function, ++depth_, n);
  }
  void Return(uint64_t time, Function function, int value = 0) {
    Write(time, 2 * function + 1, depth_--, value);
  }
  void Lose(uint64_t begin, uint64_t end, uint64_t count) {
    ASSERT_TRUE(sink_->WriteGap({.begin_time = begin, .end_time = end, .lost = count}));
  }

  // outer 100-1000 holds middle 200-700, which holds inner 300-400; then inner 800-850.
  void WriteTree() {
    Enter(100, kOuter);
    Enter(200, kMiddle, 5);
    Enter(300, kInner);
    Return(400, kInner);
    Return(700, kMiddle, -1);
    Enter(800, kInner);
    Return(850, kInner);
    Return(1000, kOuter);
  }

  Result<Summary> Run(const Request& request, const analysis::Selectors& selectors = {}) {
    if (sink_) WEFT_TRY(std::exchange(sink_, nullptr)->Close(last_time_));
    WEFT_TRY_VALUE(trace, ctf::OpenTrace(Path("trace")));
    WEFT_TRY_VALUE(selection, analysis::Selection::Bind(selectors, trace.catalog));
    return Export(trace, selection, request);
  }

  std::string Text(const std::string& format, const analysis::Selectors& selectors = {},
                   uint64_t min_duration = 0) {
    const Result<Summary> summary = Run({format, Path("out"), min_duration}, selectors);
    return summary ? ReadFile(Path("out")).value() : summary.error().message;
  }

 private:
  void Write(uint64_t time, uint32_t id, uint32_t depth, int value) {
    uint8_t bytes[32];
    const uint8_t* end =
        StoreUnchecked(WriteEventHeader(bytes, id, time, time, 10, 1'000'000 - 4 * depth), value);
    ASSERT_TRUE(sink_->WritePacket(
        {.begin_time = time, .end_time = time, .event_count = 1, .content = Bytes(bytes, end)}));
    last_time_ = time;
  }

  std::string folder_;
  std::unique_ptr<TraceSink> sink_;
  uint32_t depth_ = 0;
  uint64_t last_time_ = 0;
};

TEST_F(ExportTest, FoldedHasSelfTimes) {
  WriteTree();
  EXPECT_EQ(Text("folded"),
            "outer 350\nouter;middle 400\nouter;middle;in,ner 100\nouter;in,ner 50\n");
}

TEST_F(ExportTest, TheTimeOfACallThatIsLeftOutGoesToItsCaller) {
  WriteTree();
  EXPECT_EQ(Text("folded", {.events = {.exclude = {"middle"}}}), "outer 750\nouter;in,ner 150\n");
  EXPECT_EQ(Text("folded", {}, 200), "outer 400\nouter;middle 500\n");
}

TEST_F(ExportTest, AFilterTakesACallForItsArgumentsOrItsResult) {
  WriteTree();
  for (const char* filter : {"n == 5", "retval < 0"}) {
    EXPECT_EQ(Text("folded", {.filter = filter::Expression::Parse(filter).value()}),
              "middle 500\n");
  }
}

TEST_F(ExportTest, ChromeHasExactTimesAndValues) {
  WriteTree();
  EXPECT_THAT(Text("chrome"),
              HasSubstr(R"({"ph":"X","pid":10,"tid":10,"ts":0.200,"dur":0.500,"name":"middle",)"
                        R"("cat":"app","args":{"n":5,"retval":-1}})"));
}

TEST_F(ExportTest, GapsAndUnfinishedCallsAreMarked) {
  Enter(100, kOuter);
  Enter(200, kMiddle);
  Lose(210, 300, 4);
  Lose(250, 390, 3);
  Return(400, kMiddle);
  Enter(500, kInner);
  Return(600, kInner);
  EXPECT_EQ(Text("folded"),
            "outer;middle;[incomplete] 200\nouter;in,ner 100\nouter;[incomplete] 200\n");
  for (const char* format : {"chrome", "perfetto", "html"}) {
    EXPECT_THAT(Text(format), AllOf(HasSubstr("events were lost meanwhile"),
                                    HasSubstr("unfinished"), HasSubstr("7 events")))
        << format;
  }
}

TEST_F(ExportTest, DeepRecursionStaysBounded) {
  constexpr uint64_t kDepth = 5000;
  for (uint64_t i = 1; i <= kDepth; ++i) Enter(i, kOuter);
  for (uint64_t i = 1; i <= kDepth; ++i) Return(kDepth + i, kOuter);
  const std::string folded = Text("folded");
  EXPECT_EQ(std::ranges::count(folded, '\n'), 1001);
  EXPECT_THAT(folded, testing::EndsWith("outer;[deeper] 7999\n"));
  EXPECT_THAT(Text("html"), AllOf(HasSubstr("more than 200 deep"), HasSubstr("deepest chains")));
}

TEST_F(ExportTest, HarmsNothingThatItDidNotWrite) {
  WriteTree();
  EXPECT_THAT(Run({"html", Path("trace/metadata")}).error().message, HasSubstr("inside the trace"));
  EXPECT_THAT(Run({"lttng-ust", Path("trace")}).error().message, HasSubstr("inside the trace"));
  EXPECT_THAT(Run({"chrome", Path("no/such")}).error().message, HasSubstr("No such file"));

  ASSERT_TRUE(Run({"lttng-ust", Path("ust")}));
  EXPECT_THAT(Run({"chrome", Path("ust")}).error().message, HasSubstr("is a folder"));
  EXPECT_TRUE(Run({"lttng-ust", Path("ust/")}));
  std::ofstream(Path("ust/notes.txt")) << "mine";
  EXPECT_THAT(Run({"lttng-ust", Path("ust")}).error().message, HasSubstr("another name"));
  EXPECT_EQ(ReadFile(Path("ust/notes.txt")).value(), "mine");
  for (const auto& entry : fs::directory_iterator(Path(""))) {
    EXPECT_THAT(entry.path().filename().string(), Not(testing::StartsWith(".")));
  }
}

TEST_F(ExportTest, ReplacesWhatALinkNamesAndKeepsItsPermissions) {
  WriteTree();
  std::ofstream(Path("private")) << "old";
  fs::permissions(Path("private"), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("private", Path("out"));
  EXPECT_THAT(Text("folded"), HasSubstr("outer"));
  EXPECT_TRUE(fs::is_symlink(Path("out")));
  EXPECT_EQ(fs::status(Path("private")).permissions() & fs::perms::others_read, fs::perms::none);
}

}  // namespace
}  // namespace weft::exporting
