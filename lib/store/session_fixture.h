// For tests: a seeded session of overlapping processes, and what its trace must then hold.
#pragma once

#include <random>

#include "ctf/trace_fixture.h"
#include "schema/session_output.h"

namespace weft::store {

inline constexpr const char* kSubfolder = "ust/uid/0/64-bit";

class TestSession {
 public:
  TestSession(SessionOutput& output, uint32_t seed, const ChannelInfo& channel = {0, "channel0"})
      : sink(std::move(output.OpenTrace(kSubfolder, 1000).value())), random_(seed) {
    EXPECT_TRUE(sink->DeclareChannel(channel));
  }

  // One pass over the sources: the next 1,000 ns of a few processes. One of them ends.
  void Deliver(bool with_gaps = false) {
    if (classes_ < 5 && random_() % 4 < (classes_ == 0 ? 4 : 1)) {
      EXPECT_TRUE(sink->DeclareClass(
          classes_, {.provider = "app",
                     .subject = "tick" + std::to_string(classes_),
                     .fields = {{"n", "long", {.kind = ValueKind::kInteger, .size = 8}}}}));
      ++classes_;
    }
    while (running_.size() < kRunning) {
      running_.push_back({.index = processes_,
                          .pid = static_cast<int32_t>(100 + processes_),
                          .name = "worker",
                          .start_time = now});
      EXPECT_TRUE(sink->DeclareProcess(running_.back()));
      EXPECT_TRUE(sink->NameThread(processes_++, 7, "main"));
    }
    for (uint32_t i = 0; i < kRunning; ++i) {
      std::vector<ctf::TestEvent> events;
      for (uint64_t time = now + i; time < now + 1000; time += kRunning * (1 + random_() % 40)) {
        events.push_back({time, static_cast<uint32_t>(random_() % classes_), running_[i].index, 7,
                          9, ctf::Raw(time)});
        times.push_back(time);
      }
      EXPECT_TRUE(WriteTestPacket(*sink, events));
      if (with_gaps && random_() % 8 == 0) {
        EXPECT_TRUE(sink->WriteGap({running_[i].index, 0, now + 10, now + 900, 3}));
        lost += 3;
      }
    }
    now += 1000;
    const auto ending = running_.begin() + 1 + random_() % (kRunning - 1);
    ending->end_time = now;
    EXPECT_TRUE(sink->DeclareProcess(*ending));
    sink->ReleaseProcess(ending->index);
    running_.erase(ending);
    EXPECT_TRUE(sink->Advance(now));
  }

  std::vector<uint64_t> SortedTimes() {
    std::ranges::sort(times);
    return times;
  }

  std::unique_ptr<TraceSink> sink;
  uint64_t now = 1000;
  std::vector<uint64_t> times;  // Each event has one of its own.
  uint64_t lost = 0;

 private:
  static constexpr uint32_t kRunning = 4;

  std::mt19937 random_;
  std::vector<ProcessInfo> running_;
  uint32_t processes_ = 0;
  uint32_t classes_ = 0;
};

inline std::vector<uint64_t> Times(const ctf::Collected& read) {
  std::vector<uint64_t> times;
  times.reserve(read.events.size());
  for (const ctf::TestEvent& event : read.events) {
    EXPECT_EQ(event.body, ctf::Raw(event.time));
    times.push_back(event.time);
  }
  return times;
}

inline bool IsWhole(const ctf::Collected& read) {
  EXPECT_TRUE(read.trace) << read.trace.error().message;
  if (!read.trace) return false;
  for (const ctf::Damage& damage : read.trace->damage) ADD_FAILURE() << damage.Message();
  return read.trace->damage.empty() && !read.trace->cut_off_time;
}

}  // namespace weft::store
