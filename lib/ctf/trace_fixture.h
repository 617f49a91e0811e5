// For tests: traces that are written event by event, without a traced program.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "ctf/event_reader.h"
#include "ctf/trace_writer.h"
#include "schema/event_layout.h"

namespace weft::ctf {

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(testing::TempDir() + "weft-test-XXXXXX") {
    EXPECT_NE(mkdtemp(path_.data()), nullptr);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

struct TestEvent {
  uint64_t time = 0;
  uint32_t class_id = 0;
  uint32_t process = 0;
  int32_t tid = 0;
  uint32_t frame = 0;
  std::string body;

  auto operator<=>(const TestEvent&) const = default;
};

template <typename T>
std::string Raw(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// `events` are of one process, in rising time.
inline Result<> WriteTestPacket(TraceSink& sink, std::span<const TestEvent> events,
                                uint32_t cpu = 0) {
  std::vector<uint8_t> bytes;
  uint64_t previous = events.front().time;
  for (const TestEvent& event : events) {
    uint8_t header[kLongEventHeaderSize];
    bytes.insert(bytes.end(), header,
                 WriteEventHeader(header, event.class_id, event.time,
                                  std::exchange(previous, event.time), event.tid, event.frame));
    bytes.insert(bytes.end(), event.body.begin(), event.body.end());
  }
  return sink.WritePacket({events.front().process, cpu, events.front().time, events.back().time,
                           static_cast<uint32_t>(events.size()), bytes});
}

// All that a trace holds.
struct Collected : EventVisitor {
  explicit Collected(const std::string& folder, const ReadOptions& options = {})
      : trace(OpenTrace(folder)) {
    if (trace) ReadEvents(*trace, options, *this);
  }

  bool OnEvents(std::span<const Event> batch) override {
    for (const Event& e : batch) {
      events.push_back(
          {e.time, e.class_index, e.process, e.tid, e.frame, {e.body().begin(), e.body().end()}});
    }
    return true;
  }

  bool OnGap(const Gap& gap) override {
    gaps.push_back(gap);
    lost += gap.lost;
    return true;
  }

  Result<Trace> trace;
  std::vector<TestEvent> events;
  std::vector<Gap> gaps;
  uint64_t lost = 0;
};

}  // namespace weft::ctf
