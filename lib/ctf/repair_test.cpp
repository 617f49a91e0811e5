#include "ctf/repair.h"

#include <fstream>
#include <random>

#include <gmock/gmock.h>

#include "base/file.h"
#include "ctf/trace_fixture.h"

namespace weft::ctf {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
namespace fs = std::filesystem;

constexpr uint64_t kLost = 6;

// Two processes, two classes and a gap. Returns the events in time order.
std::vector<TestEvent> WriteSample(const std::string& folder, bool close = true) {
  const std::unique_ptr<TraceSink> sink = std::move(CreateTraceWriter(folder, 1).value());
  EXPECT_TRUE(sink->DeclareClass(0, {.provider = "app", .subject = "tick"}));
  EXPECT_TRUE(sink->DeclareClass(
      1, {.provider = "app", .subject = "say", .fields = {{"s", "", {.kind = ValueKind::kText}}}}));
  std::vector<TestEvent> all;
  for (uint32_t i = 0; i < 20; ++i) {
    const uint32_t process = i % 2;
    if (i < 2) {
      EXPECT_TRUE(sink->DeclareProcess({.index = i, .pid = static_cast<int32_t>(100 + i)}));
    }
    std::vector<TestEvent> events;
    events.reserve(10);
    for (uint32_t n = 0; n < 10; ++n) {
      events.push_back({100 * (i / 2 + 1) + 2 * n + process, n % 2, process, 7, 9,
                        n % 2 == 0 ? "" : std::string("\0hello\0", 7)});
    }
    EXPECT_TRUE(WriteTestPacket(*sink, events));
    if (process == 1) {
      EXPECT_TRUE(sink->Advance(events.back().time));
    }
    all.insert(all.end(), events.begin(), events.end());
  }
  EXPECT_TRUE(sink->WriteGap({1, 0, 450, 460, kLost}));
  if (close) {
    EXPECT_TRUE(sink->Close(2000));
  }
  std::ranges::sort(all);
  return all;
}

std::map<std::string, std::string> Files(const std::string& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files[entry.path()] = ReadFile(entry.path()).value();
  }
  return files;
}

// Indexes shift when a declaration is damaged, but the times here identify the events.
std::vector<uint64_t> Times(const std::vector<TestEvent>& events) {
  std::vector<uint64_t> times(events.size());
  std::ranges::transform(events, times.begin(), &TestEvent::time);
  return times;
}

TEST(Repair, LeavesAWholeTraceAlone) {
  const TemporaryFolder temp;
  WriteSample(temp / "t");
  const auto before = Files(temp / "t");
  const RepairReport report = RepairTrace(temp / "t").value();
  EXPECT_THAT(report.mended, IsEmpty());
  EXPECT_EQ(report.indexes_rebuilt, 0);
  EXPECT_EQ(Files(temp / "t"), before);
}

TEST(Repair, MarksWhereAnUnfinishedTraceStopsBeingSure) {
  const TemporaryFolder temp;
  WriteSample(temp / "t", /*close=*/false);
  fs::resize_file(temp / "t/stream_2", fs::file_size(temp / "t/stream_2") - 5);
  const auto before = Files(temp / "t");
  EXPECT_EQ(RepairTrace(temp / "t", /*dry_run=*/true)->mended.size(), 2);
  EXPECT_EQ(Files(temp / "t"), before);

  ASSERT_TRUE(RepairTrace(temp / "t"));
  const Collected read(temp / "t");
  EXPECT_THAT(read.trace->damage, IsEmpty());
  EXPECT_EQ(read.events.size(), 190);
  EXPECT_EQ(read.lost, kLost + 10);
  EXPECT_EQ(read.trace->cut_off_time, 919);
}

TEST(Repair, PacketsMissingFromTheStartLeaveAGapThere) {
  const TemporaryFolder temp;
  WriteSample(temp / "t");
  const std::string bytes = ReadFile(temp / "t/stream_1").value();
  std::ofstream(temp / "t/stream_1") << bytes.substr(bytes.size() / 10);
  ASSERT_TRUE(RepairTrace(temp / "t"));
  const Collected read(temp / "t");
  EXPECT_THAT(read.trace->damage, IsEmpty());
  EXPECT_EQ(read.events.size(), 190);
  EXPECT_EQ(read.lost, kLost + 10);
  EXPECT_LT(read.gaps.front().begin_time, 100);
}

TEST(Repair, RefusesATraceThatIsBeingRecorded) {
  const TemporaryFolder temp;
  const auto sink = CreateTraceWriter(temp / "t", 1);
  EXPECT_THAT(RepairTrace(temp / "t").error().message, HasSubstr("still being written"));
  EXPECT_THAT(Collected(temp / "t").trace->damage, IsEmpty());
}

void Spoil(const std::string& path, std::mt19937& random) {
  std::string bytes = ReadFile(path).value();
  const size_t at = random() % bytes.size();
  const size_t length = std::min<size_t>(1 + random() % 700, bytes.size() - at);
  switch (random() % 6) {
    case 0:
      bytes.resize(at);
      break;
    case 1:
      bytes.replace(at, length, length, '\x55');
      break;
    case 2:
      bytes.erase(at, length);
      break;
    case 3:
      bytes.insert(at, bytes.substr(random() % bytes.size(), length));
      break;
    case 4:
      fs::remove(path);
      return;
    default:
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << random() % 8));
  }
  std::ofstream(path, std::ios::binary) << bytes;
}

TEST(Repair, DamageNeverInventsAnEventOrHidesALoss) {
  for (uint32_t seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const TemporaryFolder temp;
    const std::vector<uint64_t> all = Times(WriteSample(temp / "t"));
    const auto files = Files(temp / "t");
    const std::string path = std::next(files.begin(), random() % files.size())->first;
    Spoil(path, random);

    const Collected damaged(temp / "t");
    if (!damaged.trace) {
      ASSERT_THAT(damaged.trace.error().message, HasSubstr("t/metadata"));
      continue;
    }
    const std::vector<uint64_t> shown = Times(damaged.events);
    ASSERT_TRUE(std::ranges::includes(all, shown));
    if (shown != all || damaged.lost != kLost) {
      ASSERT_FALSE(damaged.trace->damage.empty());
    }
    for (const uint64_t time : all) {
      const auto covers = [&](const Gap& gap) {
        return gap.begin_time <= time && time <= gap.end_time;
      };
      ASSERT_TRUE(std::ranges::binary_search(shown, time) ||
                  std::ranges::any_of(damaged.gaps, covers));
    }

    ASSERT_TRUE(RepairTrace(temp / "t"));
    const Collected mended(temp / "t");
    ASSERT_THAT(mended.trace->damage, IsEmpty());
    ASSERT_EQ(Times(mended.events), shown);
    ASSERT_EQ(mended.events.size() + mended.lost, all.size() + kLost);
    const auto once = Files(temp / "t");
    ASSERT_TRUE(RepairTrace(temp / "t"));
    ASSERT_EQ(Files(temp / "t"), once);
  }
}

}  // namespace
}  // namespace weft::ctf
