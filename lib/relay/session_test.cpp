// A relay that dies at any step, and is given the steps since its checkpoint again, ends with the
// same events as one that lives.
#include <filesystem>

#include <gmock/gmock.h>

#include "ctf/folder_snapshot.h"
#include "relay/session_table.h"
#include "store/session_fixture.h"

namespace weft::relay {
namespace {

namespace fs = std::filesystem;
using ctf::Collected;
using ctf::TemporaryFolder;

// Writes down a session's steps.
class Script final : public SessionOutput {
 public:
  Result<std::unique_ptr<TraceSink>> OpenTrace(const std::string& subfolder, uint64_t start_time,
                                               SnapshotKey snapshot) override {
    WEFT_TRY(Add(wire::OpenTrace{0, subfolder, ctf::DescribeTrace(start_time, snapshot)}));
    return std::make_unique<Sink>(*this);
  }
  Result<uint64_t> Rotate(uint64_t time) override {
    WEFT_TRY(Add(wire::Rotate{rotations, time}));
    return rotations++;
  }
  std::vector<FinishedRotation> TakeFinishedRotations() override { return {}; }
  Result<> Clear(uint64_t time) override { return Add(wire::Clear{time}); }
  Result<> Settle(uint64_t time) override { return Add(wire::Settle{time}); }
  Result<> Close(uint64_t time) override { return Add(wire::Close{time}); }
  bool IsPending() const override { return false; }
  std::string Trouble() const override { return {}; }
  std::string Location() const override { return {}; }

  std::vector<std::string> steps;
  uint64_t rotations = 0;

 private:
  struct Sink final : TraceSink {
    explicit Sink(Script& owner) : script(owner) {}
    Result<> DeclareChannel(const ChannelInfo& c) override {
      return script.Add(wire::DeclareChannel{0, c});
    }
    Result<> DeclareClass(uint32_t id, const EventClass& e) override {
      return script.Add(wire::DeclareClass{0, {id, e}});
    }
    Result<> DeclareProcess(const ProcessInfo& p) override {
      return script.Add(wire::DeclareProcess{0, p});
    }
    Result<> NameThread(uint32_t p, int32_t tid, const std::string& name) override {
      return script.Add(wire::NameThread{0, p, tid, name});
    }
    Result<> AddNotice(const std::string&) override { return {}; }
    Result<> WritePacket(const Packet& p) override { return script.Add(wire::WritePacket{0, p}); }
    Result<> WriteGap(const Gap& gap) override { return script.Add(wire::WriteGap{0, gap}); }
    Result<> Advance(uint64_t time) override { return script.Add(wire::Advance{0, time}); }
    Result<> Close(uint64_t) override { return {}; }
    SinkTotals Totals() const override { return {}; }
    Script& script;
  };

  Result<> Add(const wire::Message& step) {
    steps.push_back(wire::EncodeFrame(step));
    return {};
  }
};

Script WriteScript(uint32_t seed) {
  Script script;
  std::mt19937 random(seed);
  store::TestSession session(script, seed,
                             seed % 2 == 0 ? ChannelInfo{0, "c"} : ChannelInfo{0, "c", 1000, 2});
  for (int pass = 0; pass < 20; ++pass) {
    if (random() % 8 == 0) static_cast<void>(script.Rotate(session.now + 500));
    session.Deliver(/*with_gaps=*/true);
    if (random() % 10 == 0) static_cast<void>(script.Clear(session.now));
    if (random() % 10 == 0) static_cast<void>(script.Settle(session.now));
  }
  static_cast<void>(script.Close(session.now));
  return script;
}

// Returns the rotations that were reported.
size_t Play(const Script& script, const std::string& folder, uint32_t seed, bool dies) {
  std::mt19937 random(seed);
  const Settings settings{.output = folder};
  const wire::Hello hello{.session_id = std::string(16, 'i'), .host = "h", .name = "s"};
  fs::create_directories(folder);
  for (;;) {
    auto table = std::make_unique<SessionTable>(settings);
    if (random() % 2 == 0) table->Tidy();
    bool is_fresh = false;
    Session& session = *table->Load(hello, is_fresh).value()->session;
    EXPECT_EQ(session.record().folder, "h/s");
    size_t next = session.stored_steps();
    for (size_t i = 0; i < next; ++i) {
      std::string frame = script.steps[i];
      frame[5] = wire::kRepeated;
      if (frame[4] <= wire::TypeOf<wire::NameThread>()) {
        EXPECT_TRUE(session.Apply({ctf::TextBytes(frame)}));
      }
    }
    for (size_t life = dies ? random() % 80 : SIZE_MAX; life > 0 && next < script.steps.size();
         --life) {
      const Result<> applied = session.Apply({ctf::TextBytes(script.steps[next++])});
      EXPECT_TRUE(applied) << applied.error().message;
      if (random() % 30 == 0) session.Commit(true);
    }
    if (next < script.steps.size()) continue;
    session.Commit(true);
    EXPECT_EQ(session.TakeStatus(true)->trouble, "");
    return session.TakeStatus(true)->rotations.size();
  }
}

TEST(Session, ARelayThatDiesAtRandomStoresEachEventOnce) {
  for (uint32_t seed = 0; seed < 16; ++seed) {
    SCOPED_TRACE(seed);
    const TemporaryFolder temp;
    const Script script = WriteScript(seed);
    const size_t chunks = script.rotations > 0 ? script.rotations + 1 : 0;
    ASSERT_EQ(Play(script, temp / "lives", seed, false), chunks);
    ASSERT_EQ(Play(script, temp / "dies", seed, true), chunks);
    const Collected expected(temp / "lives");
    const Collected found(temp / "dies");
    ASSERT_TRUE(store::IsWhole(expected));
    ASSERT_TRUE(store::IsWhole(found));
    if (seed % 2 == 0) {
      ASSERT_EQ(store::Times(found), store::Times(expected));
      ASSERT_EQ(found.lost, expected.lost);
      continue;
    }
    // Which streams packets go to, and so which are removed, depends on what the writer remembers.
    const auto totals = [](const Collected& read) {
      uint64_t sum = 0;
      for (const ctf::Chunk& chunk : read.trace->chunks) {
        const ctf::Snapshot snapshot = ctf::TakeSnapshot(chunk.folder).value();
        sum += snapshot.metadata.End()->events + snapshot.metadata.End()->removed_events;
      }
      return sum;
    };
    ASSERT_EQ(totals(found), totals(expected));
    const std::vector<uint64_t> times = store::Times(found);
    ASSERT_EQ(std::ranges::adjacent_find(times), times.end());
  }
}

// Takes whatever the session has for a viewer.
void View(const Attachment& attachment) {
  for (const auto& feed : attachment.feeds) {
    std::vector<wire::viewer::StreamRecord> streams;
    feed->AnnounceStreams(streams);
    attachment.context->has_new_streams = false;
    while (!feed->TakeMetadata().empty()) continue;
    for (const wire::viewer::StreamRecord& stream : streams) {
      while (feed->NextIndex(stream.id).status == wire::viewer::IndexStatus::kOk &&
             !attachment.context->has_new_streams) {
      }
    }
  }
}

TEST(Session, DamagedStepsAreRefusedOrStoredInItsOwnFolder) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const TemporaryFolder temp;
    const Settings settings{.output = temp / "out"};
    SessionTable table(settings);
    bool is_fresh = false;
    const wire::Hello hello{.session_id = std::string(16, 'i'), .host = "h", .name = "s"};
    SessionEntry& entry = *table.Load(hello, is_fresh).value();
    uint64_t next_id = 1;
    const auto attachment = entry.session->Attach(next_id, seed % 4 < 2, true);
    uint64_t accepted = 0;
    for (std::string step : WriteScript(seed).steps) {
      // Most of what can be wrong is in the numbers at the start.
      const size_t span = random() % 2 == 0 ? step.size() : std::min<size_t>(step.size(), 52);
      if (accepted > 5 && random() % 4 == 0)
        step[wire::kFrameHeaderSize + random() % (span - wire::kFrameHeaderSize)] = random();
      if (accepted > 5 && random() % 40 == 0) step[4] = random() % wire::TypeOf<wire::Close>();
      accepted += entry.session->Apply({ctf::TextBytes(step)}) ? 1 : 0;
    }
    View(*attachment);
    entry.session->Commit(true);
    EXPECT_EQ(entry.session->stored_steps(), accepted);
    table.Remove(entry, /*forget=*/false);
    EXPECT_EQ(table.Load(hello, is_fresh).value()->session->stored_steps(), accepted);
    EXPECT_FALSE(is_fresh);
    EXPECT_EQ(std::distance(fs::directory_iterator(temp / "out/h"), {}), 1);
  }
}

TEST(Folders, NoSessionLandsInOrOnAnother) {
  const TemporaryFolder temp;
  const Settings settings{.output = temp / ""};
  const Folders folders(settings);
  EXPECT_EQ(folders.Claim({.host = "h", .name = "s"}), "h/s");
  EXPECT_EQ(folders.Claim({.host = "h", .name = "s"}), "h/s-2");
  EXPECT_EQ(folders.Claim({.host = "h", .name = "t", .path = "s/ust"}), "h/s-3/ust");
  EXPECT_EQ(folders.Claim({.folder_key = "k", .host = "h", .name = "s"}), "h/s-4");
  EXPECT_EQ(folders.Claim({.folder_key = "k", .host = "h", .name = "s"}), "h/s-4");
  EXPECT_EQ(folders.Claim({.folder_key = "l", .host = "h", .name = "s"}), "h/s-5");
  for (int number = 6; number < 70; ++number)
    EXPECT_EQ(folders.Claim({.host = "h", .name = "s"}), fmt::format("h/s-{}", number));
}

}  // namespace
}  // namespace weft::relay
