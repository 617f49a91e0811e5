#include "sessions/flight_memory.h"

#include <random>

#include <gtest/gtest.h>

namespace weft::sessions {
namespace {

// Events whose one field is their time.
void Write(FlightMemory& memory, uint32_t process, uint32_t cpu, uint64_t& time, uint32_t count) {
  std::vector<uint8_t> bytes(count * (kShortEventHeaderSize + 8));
  uint8_t* out = bytes.data();
  const uint64_t begin = time + 1;
  for (uint32_t i = 0; i < count; ++i, ++time)
    out = StoreUnchecked(WriteEventHeader(out, 0, time + 1, time + 1, 1, 0), time + 1);
  ASSERT_TRUE(memory.WritePacket({process, cpu, begin, time, count, bytes}));
}

struct Snapshot final : TraceSink {
  Result<> DeclareClass(uint32_t, const EventClass&) override { return {}; }
  Result<> DeclareProcess(const ProcessInfo& process) override {
    EXPECT_EQ(process.index, processes++);
    return {};
  }
  Result<> NameThread(uint32_t, int32_t, const std::string&) override { return {}; }
  Result<> AddNotice(const std::string&) override { return {}; }
  Result<> WritePacket(const Packet& packet) override {
    EXPECT_EQ(packet.content.size(), packet.event_count * (kShortEventHeaderSize + 8));
    EXPECT_EQ(LoadUnchecked<uint64_t>(&packet.content[kShortEventHeaderSize]), packet.begin_time);
    totals.events += packet.event_count;
    totals.bytes += packet.content.size();
    last_time = std::max(last_time, packet.end_time);
    return {};
  }
  Result<> WriteGap(const Gap& gap) override {
    totals.lost += gap.lost;
    return {};
  }
  Result<> Advance(uint64_t) override { return {}; }
  Result<> Close(uint64_t) override { return {}; }
  SinkTotals Totals() const override { return totals; }

  SinkTotals totals;
  uint32_t processes = 0;
  uint64_t last_time = 0;
};

TEST(FlightMemory, EverySnapshotAccountsForEveryEventAndHoldsTheNewest) {
  std::mt19937 random(5);
  FlightMemory memory;
  ASSERT_TRUE(memory.DeclareChannel({0, "c"}));
  memory.SetLimit(0, 32 << 10, true);
  ASSERT_TRUE(memory.DeclareClass(
      0, {.provider = "p", .subject = "e", .fields = {{"t", "long", {ValueKind::kInteger, 8}}}}));
  uint64_t time = 0;  // Also the number of events so far.
  for (uint32_t process = 0; process < FlightMemory::kMaxEndedProcesses + 300; ++process) {
    ProcessInfo info{.index = process};
    ASSERT_TRUE(memory.DeclareProcess(info));
    for (int i = process % 500 == 0 ? 40 : 1; i > 0; --i) {
      const uint32_t cpu = random() % 2;
      if (const uint64_t lost = random() % 40; lost < 5) {
        ASSERT_TRUE(memory.WriteGap({process, cpu, time, time + lost, lost}));
        time += lost;
      }
      Write(memory, process, cpu, time, 1 + random() % 200);
    }
    info.end_time = time;
    ASSERT_TRUE(memory.DeclareProcess(info));
    memory.ReleaseProcess(process);
    if (process % 433 != 10) continue;

    const uint64_t max_bytes = process % 2 == 0 ? 0 : 3 << 20;
    Snapshot snapshot;
    memory.Replay(snapshot, memory.StartTime(max_bytes, time));
    EXPECT_EQ(snapshot.totals.events + snapshot.totals.lost, time);
    EXPECT_EQ(snapshot.last_time, time);
    EXPECT_LE(snapshot.totals.bytes, max_bytes != 0 ? max_bytes : UINT64_MAX);
    EXPECT_LE(snapshot.processes, FlightMemory::kMaxEndedProcesses);
  }
}

}  // namespace
}  // namespace weft::sessions
