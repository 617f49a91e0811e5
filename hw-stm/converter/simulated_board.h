// For tests: processes and threads that write through the real LaneWriter, with their stores
// interleaved at random, and a checker that knows every event that they made.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <random>

#include <gtest/gtest.h>

#include "converter/record_parser.h"
#include "writer/lane_writer.h"

namespace weft::stm {

struct SimulatedStore {
  uint32_t channel = 0;
  uint32_t offset = 0;
  uint32_t value = 0;
  uint64_t nanos = 0;
};

class SimulatedBoard {
 public:
  struct Truth {
    uint64_t image = 0;
    uint32_t tid = 0;
    uint32_t id = 0;
    uint32_t frame = 0;
    uint64_t nanos = 0;
    std::vector<uint32_t> payload;  // The first word is its index in `events`.
  };

  // Processes follow each other on the same channels, and threads on the same lanes. With
  // `shares_threads`, most threads have several lanes at once, as after a signal.
  SimulatedBoard(uint64_t seed, const PortLayout& layout, bool is_guaranteed, bool may_crash = true,
                 bool shares_threads = false)
      : random_(seed), layout_(layout), shares_threads_(shares_threads) {
    const uint32_t lanes = 1 + random_() % 4;
    for (uint64_t image = 1, images = 1 + random_() % 3; image <= images; ++image) {
      area_.setup = {.image = image, .is_guaranteed = is_guaranteed, .pid = 1};
      std::fill_n(area_.lanes, lanes, abi::stm::Lane{});
      queues_.assign(lanes, {});
      for (uint64_t left = 300 + random_() % 3000; left > 0; --left) Step(random_() % lanes);
      for (uint32_t i = 0; i < lanes; ++i) {
        const abi::stm::Lane& lane = area_.lanes[i];
        if (lane.tid != 0 && (!may_crash || random_() % 2 == 0)) WriterOf(i).Mark(0);
        Release(i, SIZE_MAX);
        last_marks.push_back({{.lane = static_cast<uint16_t>(i),
                               .tenure = lane.tenure,
                               .image = image,
                               .count = lane.count,
                               .time = nanos_,
                               .tid = lane.tid,
                               .frame_base = lane.frame_base,
                               .sum = lane.sum},
                              kFirstChannel + i,
                              image == images,
                              images == 1,
                              true});
      }
    }
  }

  std::vector<SimulatedStore> stores;
  std::vector<Truth> events;
  std::vector<LastMark> last_marks;

 private:
  static constexpr uint32_t kFirstChannel = 0x4fe;  // So that both kinds of channel packet occur.

  struct Port {
    bool Send(const Word* words, uint32_t count) const {
      board.Release(lane, SIZE_MAX);
      StoreRecord(board.layout_, 0, words, count, [this](uintptr_t offset, uint32_t word) {
        board.queues_[lane].push_back({kFirstChannel + lane, static_cast<uint32_t>(offset), word});
      });
      board.Release(lane, 1 + board.random_() % (2 * count));
      return true;
    }
    uint64_t Now() const { return board.nanos_; }
    static uint32_t Unplaced() { return 0; }

    SimulatedBoard& board;
    uint32_t lane;
  };

  LaneWriter<Port> WriterOf(uint32_t lane) { return {area_, lane, {*this, lane}}; }

  void Release(uint32_t lane, size_t count) {
    for (auto& queue = queues_[lane]; count > 0 && !queue.empty(); --count, queue.pop_front()) {
      stores.push_back(queue.front());
      stores.back().nanos = nanos_ += 1 + random_() % 60;
    }
  }

  void Step(uint32_t lane) {
    if (random_() % 500 == 0) {
      nanos_ += random_() % 5'000'000;
      ++area_.beat;
    }
    if (area_.lanes[lane].tid != 0 && random_() % 400 == 0) WriterOf(lane).Close(0);
    if (area_.lanes[lane].tid == 0) {
      const uint32_t neighbor = shares_threads_ ? area_.lanes[random_() % queues_.size()].tid : 0;
      WriterOf(lane).Open(neighbor != 0 ? neighbor : ++last_tid_, 1'000'000);
    }

    const bool is_unusual = random_() % 10 == 0;
    Truth& truth = events.emplace_back(area_.setup.image, area_.lanes[lane].tid);
    truth.id = 256 + random_() % (is_unusual ? 1 << 22 : 1000);
    truth.frame = is_unusual ? random_() : 1'000'000 - 2 * (random_() % 100);
    truth.payload.resize(2 + 2 * (random_() % (!is_unusual ? 2 : random_() % 50 == 0 ? 600 : 40)));
    for (uint32_t& word : truth.payload) word = random_() % 4 == 0 ? UINT32_MAX : random_();
    truth.payload[0] = events.size() - 1;

    std::vector<uint32_t> buffer(4);
    buffer.insert(buffer.end(), truth.payload.begin(), truth.payload.end());
    const auto size = static_cast<uint32_t>(4 * truth.payload.size());
    WriterOf(lane).Write(
        {truth.id, 0, truth.frame, reinterpret_cast<uint8_t*>(&buffer[4]), 0, size, size});
    const auto header = std::find_if(
        stores.rbegin(), stores.rend(),
        [this](const SimulatedStore& one) { return one.offset == layout_.first_word; });
    truth.nanos = header->nanos;
  }

  std::mt19937_64 random_;
  PortLayout layout_;
  bool shares_threads_;
  static inline abi::stm::Area area_;
  std::vector<std::deque<SimulatedStore>> queues_;
  uint64_t nanos_ = 5'000'000'000'000;  // Past 32 bits of ticks.
  uint32_t last_tid_ = 100;
};

// Fails the test for an event that was not made, or not by that thread, or that comes twice, or
// whose time is out of its thread's order.
class Checker final : public EventHandler {
 public:
  explicit Checker(const SimulatedBoard& board) : board_(board) {}

  void OnModule(const abi::stm::ModuleRecord&) override {}
  void OnMark(const Mark&) override {}
  void OnEvents(const Mark& owner, std::span<const HeldEvent> events,
                const uint32_t* words) override {
    for (const HeldEvent& event : events) {
      const auto record = EventRecord::Of({words + event.offset, event.size}, owner.frame_base);
      ASSERT_TRUE(!record.payload.empty() && record.payload[0] < board_.events.size());
      const SimulatedBoard::Truth& truth = board_.events[record.payload[0]];
      ASSERT_TRUE(std::ranges::equal(record.payload, truth.payload));
      ASSERT_EQ(std::tuple(owner.image, owner.tid, record.id, record.frame),
                std::tuple(truth.image, truth.tid, truth.id, truth.frame));
      uint32_t& next_index = lanes_[{owner.image, owner.lane}];
      ASSERT_GE(record.payload[0], std::exchange(next_index, record.payload[0] + 1));
      std::map<uint32_t, uint64_t>& times = threads_[owner.tid];
      const auto [place, is_new] = times.emplace(record.payload[0], event.time);
      ASSERT_TRUE(is_new);
      ASSERT_TRUE(place == times.begin() || std::prev(place)->second < event.time);
      ASSERT_TRUE(std::next(place) == times.end() || event.time < std::next(place)->second);
      time_error = std::max(time_error,
                            std::max(event.time, truth.nanos) - std::min(event.time, truth.nanos));
      ++read;
    }
  }
  void OnGap(uint64_t, uint64_t begin, uint64_t end, uint64_t count) override {
    EXPECT_LE(begin, end);
    lost += count;
  }
  void OnBreak(uint64_t, uint64_t) override { ++breaks; }

  uint64_t read = 0;
  uint64_t lost = 0;
  uint64_t breaks = 0;
  uint64_t time_error = 0;

 private:
  const SimulatedBoard& board_;
  std::map<std::pair<uint64_t, uint16_t>, uint32_t> lanes_;
  std::map<uint32_t, std::map<uint32_t, uint64_t>> threads_;  // Times, by index.
};

}  // namespace weft::stm
