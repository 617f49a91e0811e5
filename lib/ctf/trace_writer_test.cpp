#include "ctf/trace_writer.h"

#include <sys/resource.h>

#include <csignal>
#include <fstream>

#include <gmock/gmock.h>

#include "ctf/chunk_writer.h"
#include "ctf/output_folder.h"
#include "ctf/trace_fixture.h"

namespace weft::ctf {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
namespace fs = std::filesystem;

const EventClass kTick{.provider = "app",
                       .subject = "tick",
                       .fields = {{"n", "int", {.kind = ValueKind::kInteger, .size = 4}}}};

std::unique_ptr<TraceSink> Start(const std::string& folder, uint32_t processes = 1) {
  std::unique_ptr<TraceSink> sink = std::move(CreateTraceWriter(folder, 1).value());
  EXPECT_TRUE(sink->DeclareClass(0, kTick));
  for (uint32_t i = 0; i < processes; ++i) {
    EXPECT_TRUE(sink->DeclareProcess({.index = i, .pid = static_cast<int32_t>(100 + i)}));
  }
  return sink;
}

std::vector<TestEvent> Ticks(uint64_t first, uint64_t step, uint32_t count, uint32_t process = 0) {
  std::vector<TestEvent> events;
  events.reserve(count);
  for (uint32_t i = 0; i < count; ++i)
    events.push_back({first + i * step, 0, process, 7, 9, Raw(i)});
  return events;
}

class ScopedLimit {
 public:
  ScopedLimit(decltype(RLIMIT_FSIZE) resource, rlim_t limit) : resource_(resource) {
    getrlimit(resource, &old_);
    const rlimit lowered{limit, old_.rlim_max};
    EXPECT_EQ(setrlimit(resource, &lowered), 0);
  }
  ~ScopedLimit() { setrlimit(resource_, &old_); }

 private:
  decltype(RLIMIT_FSIZE) resource_;
  rlimit old_{};
};

TEST(TraceWriter, DeclarationsComeBackByteForByte) {
  const TemporaryFolder temp;
  const std::string odd("\"\\\n// weft {\xff\0*/", 16);
  const ValueType level{
      .kind = ValueKind::kEnum, .size = 8, .labels = {{odd, UINT64_MAX}, {"", 0}}};
  const EventClass event{
      odd, odd, EventRole::kTailReturn, SpanKind::kScope, UINT64_MAX, 3, odd, odd, odd, 4,
      0,   odd, {{odd, odd, level}}};
  const auto sink = Start(temp / "t");
  ASSERT_TRUE(sink->DeclareClass(1, event));
  ASSERT_TRUE(sink->DeclareProcess({.pid = 100, .command = {odd, ""}, .exit_code = 0}));
  ASSERT_TRUE(sink->NameThread(0, 7, odd));
  ASSERT_TRUE(sink->AddNotice(odd));
  ASSERT_TRUE(sink->Close(5));

  const Collected read(temp / "t");
  const Catalog& catalog = read.trace->catalog;
  EXPECT_THAT(read.trace->damage, IsEmpty());
  EXPECT_EQ(catalog.classes, (std::vector{kTick, event}));
  ASSERT_EQ(catalog.processes.size(), 1);
  EXPECT_EQ(catalog.processes[0].command, (std::vector<std::string>{odd, ""}));
  EXPECT_EQ(catalog.processes[0].exit_code, 0);
  EXPECT_EQ(catalog.ThreadName(0, 7), odd);
  EXPECT_EQ(catalog.notices, std::vector{odd});
}

TEST(TraceWriter, TimesSurviveTheWrapOfShortTimestampsAndLongSilences) {
  const TemporaryFolder temp;
  std::vector<TestEvent> events = Ticks(10, 3'000'000'000, 5);
  events.push_back({uint64_t{1} << 50, 0, 0, 7, 9, Raw(1)});
  const auto sink = Start(temp / "t");
  ASSERT_TRUE(WriteTestPacket(*sink, events));
  ASSERT_TRUE(sink->Close(0));
  EXPECT_EQ(Collected(temp / "t").events, events);
}

TEST(TraceWriter, HundredsOfConcurrentProcessesNeedFewStreamsAndDescriptors) {
  constexpr uint32_t kProcesses = 500;
  const TemporaryFolder temp;
  const ScopedLimit descriptors(RLIMIT_NOFILE, 64);
  const auto sink = Start(temp / "t", kProcesses);
  std::vector<TestEvent> all;
  for (uint64_t pass = 0; pass < 6; ++pass) {
    for (uint32_t process = 0; process < kProcesses; ++process) {
      const auto events = Ticks(10 + pass * 8 * kProcesses + process, kProcesses, 8, process);
      ASSERT_TRUE(WriteTestPacket(*sink, events));
      ASSERT_TRUE(sink->WriteGap({process, 0, events[1].time, events[2].time, 2}));
      all.insert(all.end(), events.begin(), events.end());
    }
    ASSERT_TRUE(sink->Advance(all.back().time));
  }
  ASSERT_TRUE(sink->Close(0));

  const Collected read(temp / "t");
  std::ranges::sort(all);
  EXPECT_THAT(read.trace->damage, IsEmpty());
  EXPECT_EQ(read.events, all);
  EXPECT_EQ(read.lost, 6 * kProcesses * 2);
  for (const Gap& gap : read.gaps) ASSERT_EQ(gap.end_time - gap.begin_time, kProcesses);
  EXPECT_LE(read.trace->chunks[0].streams.size(), 30 + 2 * sysconf(_SC_NPROCESSORS_ONLN));
}

TEST(TraceWriter, ShortProcessesShareAStream) {
  const TemporaryFolder temp;
  const auto sink = Start(temp / "t", 10'000);
  for (uint32_t process = 0; process < 10'000; ++process) {
    ASSERT_TRUE(WriteTestPacket(*sink, Ticks(10 + process * 10, 1, 3, process)));
  }
  ASSERT_TRUE(sink->Close(0));
  const Collected read(temp / "t");
  EXPECT_EQ(read.events.size(), 30'000);
  EXPECT_EQ(read.trace->chunks[0].streams.size(), 2);
}

TEST(TraceWriter, WhatDoesNotFitIsCountedAndTheTraceStaysWhole) {
  const TemporaryFolder temp;
  std::signal(SIGXFSZ, SIG_IGN);
  const auto sink = Start(temp / "t");
  {
    const ScopedLimit size(RLIMIT_FSIZE, 50'000);
    for (uint64_t i = 0; i < 10; ++i) {
      const Result<> written = WriteTestPacket(*sink, Ticks(10 + i * 1000, 1, 1000));
      EXPECT_EQ(written.has_value(), i < 2);
    }
    EXPECT_FALSE(sink->WriteGap({0, 0, 20'000, 20'001, 5}));
    EXPECT_THAT(sink->Close(0).error().message, HasSubstr("File too large"));
  }
  const Collected read(temp / "t");
  EXPECT_THAT(read.trace->damage, IsEmpty());
  EXPECT_EQ(read.events.size(), 2000);
  EXPECT_EQ(read.lost, 8005);
  EXPECT_EQ(sink->Totals().events, 2000);
  EXPECT_EQ(sink->Totals().lost, 8005);
}

TEST(TraceWriter, AGapWithoutACountIsKeptEvenIfTheDiskFails) {
  const TemporaryFolder temp;
  ChunkWriter writer(temp / "t", std::make_shared<Lineage>(Lineage{DescribeTrace(1)}), 1);
  ASSERT_TRUE(writer.Start());
  ASSERT_TRUE(writer.WriteGap({kAnyProcess, 0, 10, 20, 0}));
  writer.Refuse({"no room"});
  EXPECT_FALSE(writer.WriteGap({kAnyProcess, 0, 30, 40, 0}));
  writer.Retry();
  ASSERT_TRUE(writer.Close(50));
  const Collected read(temp / "t");
  ASSERT_EQ(read.gaps.size(), 2);
  EXPECT_EQ(read.gaps[0].begin_time, 10);
  EXPECT_EQ(read.gaps[1].end_time, 40);
}

TEST(ReadEvents, SeeksToTheSelectedTimeWhateverTheIndexSays) {
  const TemporaryFolder temp;
  const auto sink = Start(temp / "t");
  for (uint64_t i = 1; i <= 100; ++i) ASSERT_TRUE(WriteTestPacket(*sink, Ticks(i * 100, 10, 10)));
  ASSERT_TRUE(sink->Close(0));
  const ReadOptions window{.since = 5050, .until = 5250};
  const std::vector<TestEvent> events = Collected(temp / "t", window).events;
  ASSERT_EQ(events.size(), 21);
  EXPECT_EQ(events.front().time, 5050);

  // Damage that the index leads past is never met.
  std::fstream(temp / "t/stream_1").write("junk", 4);
  EXPECT_THAT(Collected(temp / "t", window).trace->damage, IsEmpty());
  std::ofstream(temp / "t/index/stream_1.idx") << std::string(5000, '\0');
  EXPECT_EQ(Collected(temp / "t", window).events, events);
}

TEST(ReadEvents, CountlessGapsAreJoinedAndStillCountedExactly) {
  constexpr uint64_t kGaps = 510'000;
  const TemporaryFolder temp;
  const auto sink = Start(temp / "t");
  for (uint64_t i = 1; i <= kGaps; ++i)
    ASSERT_TRUE(sink->WriteGap({0, 0, i * 10, i * 10 + i % 7, 3}));
  ASSERT_TRUE(sink->Close(0));
  const Collected read(temp / "t");
  EXPECT_LT(read.gaps.size(), kGaps * 3 / 4);
  EXPECT_EQ(read.lost, 3 * kGaps);
}

TEST(ReadEvents, FoldersOfTracesReadAsOne) {
  const TemporaryFolder temp;
  for (const uint64_t chunk : {0, 1, 2}) {
    const auto sink = Start(temp / ("session/archives/" + std::to_string(2 - chunk)));
    ASSERT_TRUE(WriteTestPacket(*sink, Ticks(10 + chunk, 3, 4)));
    ASSERT_TRUE(sink->Close(0));
  }
  fs::copy(temp / "session/archives/0", temp / "session/backup", fs::copy_options::recursive);
  const Collected read(temp / "session");
  EXPECT_EQ(read.trace->catalog.classes.size(), 1);
  EXPECT_EQ(read.trace->catalog.processes.size(), 1);
  EXPECT_EQ(read.events.size(), 12);
  EXPECT_TRUE(std::ranges::is_sorted(read.events));
}

TEST(OutputFolder, AnOlderTraceMovesAsideAndReplacesTheOneBefore) {
  const TemporaryFolder temp;
  for (uint32_t count = 1; count <= 3; ++count) {
    ASSERT_TRUE(PrepareOutputFolder(temp / "a/t/"));
    ASSERT_TRUE(fs::is_empty(temp / "a/t"));
    const auto sink = Start(temp / "a/t");
    ASSERT_TRUE(WriteTestPacket(*sink, Ticks(10, 1, count)));
    EXPECT_THAT(PrepareOutputFolder(temp / "a/t").error().message, HasSubstr("another recorder"));
    ASSERT_TRUE(sink->Close(0));
  }
  EXPECT_EQ(Collected(temp / "a/t").events.size(), 3);
  EXPECT_EQ(Collected(temp / "a/t.old").events.size(), 2);
  EXPECT_EQ(Collected(temp / "a").events.size(), 3);
}

TEST(OutputFolder, NothingButATraceIsEverDestroyed) {
  for (const char* name : {"t/notes", "t/index/notes", "t/stream_01", "t.old/notes",
                           "t.old/.hidden", "t.old/index/stream_0", "t.old/metadata"}) {
    const TemporaryFolder temp;
    ASSERT_TRUE(Start(temp / "t")->Close(0));
    ASSERT_TRUE(Start(temp / "t.old")->Close(0));
    std::ofstream(temp / name) << "mine";
    EXPECT_FALSE(PrepareOutputFolder(temp / "t")) << name;
    EXPECT_EQ(fs::file_size(temp / name), 4);
    EXPECT_TRUE(fs::exists(temp / "t/stream_0") && fs::exists(temp / "t.old/stream_0"));
  }
  const TemporaryFolder temp;
  std::ofstream(temp / "file") << "mine";
  EXPECT_THAT(PrepareOutputFolder(temp / "file").error().message, HasSubstr("not a folder"));
}

}  // namespace
}  // namespace weft::ctf
