#include <sys/resource.h>

#include <csignal>
#include <set>

#include <gmock/gmock.h>

#include "ctf/output_folder.h"
#include "ctf/repair.h"
#include "store/session_fixture.h"
#include "store/store.h"

namespace weft::store {
namespace {

using ctf::Collected;
using ctf::TemporaryFolder;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
namespace fs = std::filesystem;

std::unique_ptr<SessionOutput> Open(const std::string& path) {
  return std::move(OpenFolder(path).value());
}

uint64_t SizeOf(const std::string& folder) {
  uint64_t size = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) size += entry.file_size();
  }
  return size;
}

// It has an event every 10 ns from `begin` to `end`, and is closed a little later.
void WriteSnapshot(const std::string& folder, SnapshotKey key, uint64_t begin, uint64_t end) {
  const auto output = Open(folder);
  const auto sink = std::move(output->OpenTrace(kSubfolder, begin, key).value());
  ASSERT_TRUE(sink->DeclareClass(0, {.provider = "app", .subject = "tick"}));
  ASSERT_TRUE(sink->DeclareProcess({.pid = 100}));
  std::vector<ctf::TestEvent> events;
  for (uint64_t time = begin; time <= end; time += 10) events.push_back({time});
  ASSERT_TRUE(WriteTestPacket(*sink, events));
  ASSERT_TRUE(output->Close(key.recorder != 0 ? end + 35 : end));
}

TEST(Snapshots, WhatTheyShareIsReadOnceWhateverTheirNames) {
  const TemporaryFolder root;
  // Each was closed after events that only the next one has.
  WriteSnapshot(root / "c", {7, 185}, 100, 200);
  WriteSnapshot(root / "b", {7, 300}, 100, 300);
  WriteSnapshot(root / "a", {7, 400}, 250, 400);
  const Collected read(root / "");
  ASSERT_EQ(read.events.size(), 31);
  for (size_t i = 0; i < read.events.size(); ++i) EXPECT_EQ(read.events[i].time, 100 + 10 * i);
  EXPECT_THAT(read.gaps, IsEmpty());
  EXPECT_THAT(read.trace->catalog.notices, Contains(HasSubstr("overlap")));
}

TEST(Snapshots, ThoseOfAnotherRecorderAreReadWhole) {
  const TemporaryFolder root;
  WriteSnapshot(root / "a-20260101-120000-0", {7, 200}, 100, 200);
  WriteSnapshot(root / "a-20260101-120000-1", {8, 200}, 100, 200);
  EXPECT_EQ(Collected(root / "").events.size(), 22);
}

TEST(Snapshots, ThereIsAGapBetweenTwoThatDoNotMeet) {
  const TemporaryFolder root;
  WriteSnapshot(root / "a", {7, 185}, 100, 200);
  WriteSnapshot(root / "b", {7, 400}, 300, 400);
  const Collected read(root / "");
  EXPECT_EQ(read.events.size(), 22);
  ASSERT_EQ(read.gaps.size(), 1);
  EXPECT_EQ(read.gaps[0].end_time, 300);
}

TEST(Snapshots, ThoseWithoutAKeyAreKnownByTheirNames) {
  const TemporaryFolder root;
  WriteSnapshot(root / "a-20260101-120000-0", {}, 100, 200);
  WriteSnapshot(root / "a-20260101-120001-1", {}, 150, 300);
  EXPECT_EQ(Collected(root / "").events.size(), 21);
}

TEST(FolderOutput, EveryEventIsInExactlyOneChunk) {
  const TemporaryFolder temp;
  const auto output = Open(temp / "s");
  TestSession session(*output, 1);
  for (uint64_t id = 0; id < 100; id += 2) {
    ASSERT_EQ(output->Rotate(session.now + 300), id);
    ASSERT_EQ(output->Rotate(session.now + 600), id + 1);
    ASSERT_TRUE(output->IsPending());
    session.Deliver(/*with_gaps=*/true);
    ASSERT_FALSE(output->IsPending());
  }
  ASSERT_TRUE(session.sink->Close(session.now));
  ASSERT_TRUE(output->Close(session.now));
  EXPECT_EQ(session.sink->Totals().events, session.times.size());

  std::vector<uint64_t> times;
  uint64_t lost = 0;
  const std::vector<FinishedRotation> rotations = output->TakeFinishedRotations();
  ASSERT_EQ(rotations.size(), 101);
  for (const FinishedRotation& rotation : rotations) {
    ASSERT_FALSE(rotation.error);
    ASSERT_THAT(rotation.location,
                testing::MatchesRegex(".*/s/archives/([0-9]{8}T[0-9]{6}[-+][0-9]{4}-){2}" +
                                      std::to_string(rotation.id)));
    const Collected chunk(rotation.location + "/" + kSubfolder);
    ASSERT_TRUE(IsWhole(chunk));
    ASSERT_LE(chunk.trace->catalog.processes.size(), 6);
    std::ranges::copy(Times(chunk), std::back_inserter(times));
    lost += chunk.lost;
  }
  EXPECT_EQ(times, session.SortedTimes());
  EXPECT_EQ(lost, session.lost);
  EXPECT_EQ(std::distance(fs::directory_iterator(temp / "s"), {}), 1);

  const Collected all(temp / "s");
  ASSERT_TRUE(IsWhole(all));
  EXPECT_EQ(Times(all), times);
  EXPECT_EQ(all.trace->catalog.processes.size(), 53);
  EXPECT_EQ(std::ranges::count_if(all.trace->catalog.processes,
                                  [](const ProcessInfo& p) { return p.end_time.has_value(); }),
            50);
  std::set<uint64_t> streams;
  for (const ctf::Chunk& chunk : all.trace->chunks) {
    for (const ctf::StreamFile& file : chunk.streams) streams.insert(file.number);
  }
  EXPECT_LE(streams.size(), 30);
}

// babeltrace2 orders the packets of a stream's files by their begin times alone.
TEST(FolderOutput, NoTwoPacketsOfGapsBeginTogether) {
  const TemporaryFolder root;
  const auto output = Open(root / "s");
  TestSession session(*output, 1);
  for (const uint64_t end : {2000, 2000, 2001, 2500, 2500})
    ASSERT_TRUE(session.sink->WriteGap({kAnyProcess, 0, 2000, end, 1}));
  ASSERT_TRUE(output->Close(3000));
  const Collected read(root / "s");
  ASSERT_EQ(read.gaps.size(), 5);
  for (const Gap& gap : read.gaps) EXPECT_EQ(gap.begin_time, 2000);
  for (const ctf::StreamFile& file : read.trace->chunks[0].streams) {
    ctf::StreamCursor cursor(file, [](const auto&, const auto&) { ADD_FAILURE(); });
    for (uint64_t last = 0; const auto packet = cursor.Next(); last = packet->head.begin_time)
      EXPECT_GT(packet->head.begin_time, last);
  }
}

TEST(FolderOutput, AnEventThatMissesItsChunkIsCountedInTheNext) {
  const TemporaryFolder temp;
  const auto output = Open(temp / "s");
  TestSession session(*output, 2);
  session.Deliver();
  ASSERT_TRUE(output->Rotate(session.now));
  fs::remove_all(output->TakeFinishedRotations().at(0).location);
  const std::vector<ctf::TestEvent> late = {{1999, 0, 0, 7, 9, ctf::Raw(uint64_t{1999})},
                                            {2000, 0, 0, 7, 9, ctf::Raw(uint64_t{2000})}};
  ASSERT_TRUE(WriteTestPacket(*session.sink, late));
  ASSERT_TRUE(output->Settle(3000));
  const Collected read(temp / "s");
  ASSERT_TRUE(IsWhole(read));
  EXPECT_EQ(Times(read), std::vector<uint64_t>{2000});
  EXPECT_EQ(read.lost, 1);
  EXPECT_EQ(read.trace->catalog.ThreadName(0, 7), "main");
}

TEST(FolderOutput, AStoppedSessionIsWholeThroughRotationsAndClears) {
  const TemporaryFolder temp;
  const auto output = Open(temp / "s");
  TestSession session(*output, 3);
  for (int i = 0; i < 3; ++i) {
    session.Deliver();
    EXPECT_TRUE(Collected(temp / "s").trace->chunks[0].is_being_written);
    ASSERT_TRUE(output->Settle(session.now));
    ASSERT_TRUE(session.sink->Advance(session.now));
    const Collected read(temp / "s");
    ASSERT_TRUE(IsWhole(read));
    EXPECT_EQ(Times(read), session.SortedTimes());
  }
  EXPECT_TRUE(fs::exists(temp / "s/ust/uid/0/64-bit/index/channel0_0.idx"));
  ASSERT_TRUE(output->Regenerate());
  ASSERT_TRUE(IsWhole(Collected(temp / "s")));
  ASSERT_TRUE(output->Rotate(session.now));
  ASSERT_TRUE(session.sink->Advance(session.now));
  ASSERT_TRUE(IsWhole(Collected(temp / "s")));

  std::vector<uint64_t> kept = session.SortedTimes();
  session.Deliver();
  ASSERT_TRUE(output->Settle(session.now));
  ASSERT_TRUE(output->Clear(session.now + 500));
  ASSERT_TRUE(IsWhole(Collected(temp / "s")));
  EXPECT_EQ(Times(Collected(temp / "s")), kept);
  session.Deliver();
  std::ranges::copy_if(session.SortedTimes(), std::back_inserter(kept),
                       [&](uint64_t time) { return time >= session.now - 500; });
  ASSERT_TRUE(output->Close(session.now));
  const Collected read(temp / "s");
  ASSERT_TRUE(IsWhole(read));
  EXPECT_EQ(Times(read), kept);
  EXPECT_EQ(read.lost, 0);
}

TEST(FolderOutput, LimitsOnFilesBoundTheWholeFolder) {
  const TemporaryFolder temp;
  const auto output = Open(temp / "s");
  TestSession session(*output, 4, {0, "ring", 4096, 3});
  for (int i = 0; i < 5000; ++i) {
    session.Deliver(/*with_gaps=*/true);
    if (i % 500 != 499) continue;
    ASSERT_LT(SizeOf(temp / "s"), 400'000);
    ASSERT_THAT(Collected(temp / "s").trace->damage, IsEmpty());
  }
  ASSERT_TRUE(output->Close(session.now));
  const Collected read(temp / "s");
  ASSERT_TRUE(IsWhole(read));
  for (const ctf::StreamFile& file : read.trace->chunks[0].streams) {
    EXPECT_THAT(file.name, testing::MatchesRegex("ring_[0-9]+_[012]"));
    EXPECT_LE(file.size, 4096);
  }
  const std::string removed = std::to_string(session.times.size() - read.events.size());
  EXPECT_THAT(read.trace->catalog.notices, Contains(HasSubstr("were removed (" + removed)));
  const uint64_t whole_from = read.gaps.at(0).end_time;
  const auto recent = [&](std::vector<uint64_t> times) {
    std::erase_if(times, [&](uint64_t time) { return time < whole_from; });
    return times;
  };
  EXPECT_EQ(recent(Times(read)), recent(session.SortedTimes()));
  EXPECT_GT(recent(Times(read)).size(), 300);

  const std::string folder = temp / "s/" + kSubfolder;
  EXPECT_THAT(ctf::RepairTrace(folder)->mended, IsEmpty());
  fs::remove(folder + "/ring_0_1");
  EXPECT_EQ(Collected(folder).trace->damage.size(), 1);
  ASSERT_TRUE(ctf::RepairTrace(folder));
  const Collected mended(folder);
  ASSERT_TRUE(IsWhole(mended));
  EXPECT_EQ(mended.events.size() + mended.lost, read.events.size() + read.lost);
  EXPECT_TRUE(ctf::PrepareOutputFolder(folder));
}

TEST(FolderOutput, AFileThatIsRemovedDuringAReadingIsNoDamage) {
  const TemporaryFolder temp;
  const auto output = Open(temp / "s");
  TestSession session(*output, 5, {0, "ring", 200, 2});
  session.Deliver();
  Collected read(temp / "s");
  read.events.clear();
  session.Deliver();
  ReadEvents(*read.trace, {}, read);
  EXPECT_THAT(read.trace->damage, IsEmpty());
  EXPECT_THAT(read.events, IsEmpty());
}

TEST(FolderOutput, AFolderThatIsUsedTwiceLosesNothing) {
  const TemporaryFolder temp;
  size_t events = 0;
  for (const bool rotates : {false, false, true, true}) {
    const auto output = Open(temp / "s");
    TestSession session(*output, 6);
    if (rotates) {
      ASSERT_TRUE(output->Rotate(1500));
    }
    session.Deliver();
    ASSERT_TRUE(output->Close(session.now));
    events += session.times.size();
  }
  const Collected read(temp / "s");
  ASSERT_TRUE(IsWhole(read));
  EXPECT_EQ(read.events.size(), events);
}

TEST(FolderOutput, WritingGoesOnWhenThereIsRoomAgain) {
  const TemporaryFolder temp;
  std::signal(SIGXFSZ, SIG_IGN);
  const auto output = Open(temp / "s");
  TestSession session(*output, 7);
  rlimit old{};
  getrlimit(RLIMIT_FSIZE, &old);
  const rlimit lowered{40'000, old.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &lowered), 0);
  for (int i = 0; i < 2000; ++i) session.Deliver();
  setrlimit(RLIMIT_FSIZE, &old);
  EXPECT_THAT(output->Trouble(), HasSubstr("File too large"));
  session.now += 2'000'000'000;
  for (int i = 0; i < 3; ++i) session.Deliver();
  EXPECT_EQ(output->Trouble(), "");
  ASSERT_TRUE(output->Close(session.now));
  const Collected read(temp / "s");
  ASSERT_TRUE(IsWhole(read));
  EXPECT_GT(read.lost, 0);
  EXPECT_EQ(read.events.size() + read.lost, session.times.size());
  EXPECT_EQ(read.events.back().time, session.SortedTimes().back());
}

TEST(Names, CannotLeaveTheirFolder) {
  for (const char* name : {"", ".", "..", "../x", "a/b", "/a", ".hidden", "a\nb"}) {
    EXPECT_FALSE(CheckName(name)) << name;
  }
  EXPECT_FALSE(CheckName(std::string("a\0b", 3)));
  EXPECT_FALSE(CheckName(std::string(201, 'a')));
  EXPECT_TRUE(CheckName("my session é..1"));
  for (const char* path : {"", "/a", "a/", "a//b", "a/../b"})
    EXPECT_FALSE(CheckSubfolder(path)) << path;
  EXPECT_TRUE(CheckSubfolder(kSubfolder));
}

}  // namespace
}  // namespace weft::store
