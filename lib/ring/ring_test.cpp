#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cstring>
#include <functional>
#include <random>

#include "ring/reader.h"
#include "ring/writer.h"

namespace weft::ring {
namespace {

// Plays the kernel: it can abandon a change after its copy, and run another writer in the meantime.
struct FakePort {
  uint64_t Now() { return ++clock; }
  bool Try(const Change& change) {
    if (random() % 8 != 0) return ApplyExclusively(change);
    uint64_t unpublished = 0;
    Change abandoned = change;
    abandoned.word = &unpublished;
    ApplyExclusively(abandoned);
    if (random() % 2 == 0) preempt();
    return false;
  }

  std::mt19937 random;
  uint64_t clock = 0;
  std::function<void()> preempt = [] {};
};

class Fixture {
 public:
  Fixture(bool overwrite, uint32_t seed)
      : config_{.locked_rings = 1,
                .sub_buffer_shift = abi::kMinSubBufferShift,
                .sub_buffer_count = 4,
                .policy = overwrite ? abi::FullPolicy::kOverwrite : abi::FullPolicy::kDiscard},
        memory_(abi::LayOut(config_).size / 8),
        ring_(Ring::At(reinterpret_cast<uint8_t*>(memory_.data()), config_, abi::LayOut(config_), 0,
                       7)),
        reader_(ring_) {
    port_.random.seed(seed);
    port_.preempt = [this] { Write(); };
  }

  void Write() {
    const uint32_t size = 32 + port_.random() % 100 * 8;
    std::vector<uint64_t> record(size / 8);
    auto* prefix = reinterpret_cast<abi::RecordPrefix*>(record.data());
    prefix->header = abi::RecordHeader(1, size - sizeof *prefix);
    Outcome outcome = Outcome::kAgain;
    while (outcome != Outcome::kDone) {
      record[3] = finished_;  // Its place among all events, if no other writer comes between.
      outcome = TryAppend(ring_, port_, prefix, size);
      if (outcome == Outcome::kFull) outcome = TryDrop(ring_, port_);
    }
    ++finished_;
  }

  // Checks that each record read is whole, and comes after exactly as many as were read or lost.
  void Read(bool flush) {
    reader_.BeginPass();
    while (const std::optional<Chunk> chunk = reader_.Next(flush)) {
      accounted_ += chunk->lost_before;
      size_t offset = 0;
      for (uint32_t i = 0; i < chunk->count; ++i) {
        uint64_t words[4];
        std::memcpy(words, &chunk->bytes[offset], sizeof words);
        RC_ASSERT(words[0] > last_time_);
        RC_ASSERT(words[3] == accounted_);
        last_time_ = words[0];
        ++accounted_;
        offset += sizeof(abi::RecordPrefix) + abi::RecordPayloadSize(words[2]);
      }
      RC_ASSERT(offset == chunk->bytes.size());
    }
    if (flush) accounted_ += reader_.TakeTrailingLoss();
    RC_ASSERT(!reader_.damaged());
    RC_ASSERT(!flush || accounted_ == finished_);
  }

  const Ring& ring() const { return ring_; }
  Reader& reader() { return reader_; }

 private:
  abi::SlotConfig config_;
  std::vector<uint64_t> memory_;
  Ring ring_;
  Reader reader_;
  FakePort port_;
  uint64_t finished_ = 0;
  uint64_t accounted_ = 0;
  uint64_t last_time_ = 0;
};

RC_GTEST_PROP(Ring, EveryEventIsReadOrLostInItsPlace,
              (bool overwrite, uint32_t seed, const std::vector<uint8_t>& bursts)) {
  Fixture fixture(overwrite, seed);
  for (const uint8_t burst : bursts) {
    for (int i = 0; i < burst; ++i) fixture.Write();
    fixture.Read(burst % 3 == 0);
  }
  fixture.Read(true);
}

RC_GTEST_PROP(Ring, ScribblingNeverLeadsTheReaderOutOfBounds, (bool overwrite, uint32_t seed)) {
  Fixture fixture(overwrite, seed);
  for (int i = 0; i < 60; ++i) fixture.Write();
  const Ring& ring = fixture.ring();
  std::mt19937_64 random(seed);
  uint64_t* const words[] = {&ring.header->commit, &ring.header->gate,
                             &ring.Entry(random()).previous_size,
                             &ring.Entry(random()).records_before};
  *words[random() % 4] ^= random() >> random() % 64;

  fixture.reader().BeginPass();
  uint32_t chunks = 0;
  while (const std::optional<Chunk> chunk = fixture.reader().Next(true)) {
    RC_ASSERT(chunk->bytes.size() <= ring.Capacity());
    RC_ASSERT(++chunks <= ring.sub_buffer_count);
  }
}

}  // namespace
}  // namespace weft::ring
