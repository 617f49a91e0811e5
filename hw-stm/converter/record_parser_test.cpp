// The writer, the model, OpenCSD and the parser, under seeded faults. WEFT_STM_SEEDS sets how many.

#include "converter/record_parser.h"

#include "converter/frames.h"
#include "converter/simulated_board.h"
#include "converter/stp_decoder.h"
#include "model/formatter.h"
#include "model/macrocell.h"

namespace weft::stm {
namespace {

using Stream = std::vector<uint8_t>;
using Random = std::mt19937_64;

struct Trial {
  Faults faults;
  bool is_guaranteed = false;
  bool may_crash = true;  // A process may end without a last mark.
  bool spoils_timestamps = false;
  std::function<void(Stream&, Random&)> harm = [](Stream&, Random&) {};
  std::function<void(const Checker&, uint64_t made)> check = [](const Checker&, uint64_t) {};
};

uint64_t SeedCount() {
  const char* count = std::getenv("WEFT_STM_SEEDS");
  return count != nullptr ? std::strtoull(count, nullptr, 10) : 10;
}

void Decode(const Stream& frames, RecordParser& parser, Random& random) {
  StpDecoder decoder(parser);
  Deframer deframer(
      {Framing::kMemory, kModelTraceId}, [&](Bytes bytes) { decoder.Feed(bytes); },
      [&] {
        decoder.End();
        parser.OnBreak(Break::kWrap);
      });
  parser.OnBreak(Break::kDump);
  for (Bytes rest = frames; !rest.empty();) {
    const size_t size = std::min<size_t>(rest.size(), 1 + random() % 5000);
    deframer.Feed(rest.first(size));
    rest = rest.subspan(size);
  }
  parser.Finish();
}

// Each seed is read with the recorder's notes and without. Returns the share of events read.
double TrySeeds(Trial trial, bool shares_threads) {
  SCOPED_TRACE(shares_threads ? "threads have several lanes" : "threads have one lane");
  double read = 0;
  double made = 0;
  for (uint64_t seed = 1; seed <= SeedCount() && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const SimulatedBoard board(seed,
                               trial.is_guaranteed ? kCoreSightGuaranteed : kCoreSightInvariant,
                               trial.is_guaranteed, trial.may_crash, shares_threads);
    trial.faults.seed = seed;
    Macrocell macrocell(trial.faults);
    Random random(seed);
    uint64_t wrong_bits = 0;
    for (const auto& [channel, offset, value, nanos] : board.stores) {
      if (trial.spoils_timestamps && random() % 500 == 0)
        wrong_bits = wrong_bits != 0 ? 0 : uint64_t{1} << random() % 32;
      macrocell.Store(0x40, 256 * channel + offset, value, nanos / 20 ^ wrong_bits);
    }
    Stream frames = Frame(macrocell.Take(), kModelTraceId);
    trial.harm(frames, random);

    for (const bool has_notes : {true, false}) {
      Checker checker(board);
      const ParserOptions options{.last_marks =
                                      has_notes ? board.last_marks : std::vector<LastMark>()};
      RecordParser parser(checker, options);
      parser.timeline().AssumeRate(20, 1e-3);
      Decode(frames, parser, random);
      EXPECT_LE(checker.read + checker.lost, board.events.size());
      if (has_notes) {
        EXPECT_EQ(checker.read + checker.lost, board.events.size());
      }
      trial.check(checker, board.events.size());
      read += static_cast<double>(checker.read);
      made += static_cast<double>(board.events.size());
    }
  }
  return read / made;
}

// Returns the lesser share.
double Try(const Trial& trial) { return std::min(TrySeeds(trial, false), TrySeeds(trial, true)); }

void ExpectAllOnTime(const Checker& checker, uint64_t made) {
  EXPECT_EQ(checker.read, made);
  EXPECT_EQ(checker.breaks, 0);
  EXPECT_LT(checker.time_error, 20'000);
}

void Wrap(Stream& frames, Random& random) {
  frames.erase(frames.begin(),
               frames.begin() + static_cast<ptrdiff_t>(random() % (frames.size() / 32) * 16));
  for (size_t i = 0; i < 16; ++i) frames[i] = i % 4 == 3 ? 0x7f : 0xff;
}

void CutEnd(Stream& frames, Random& random) {
  frames.resize(frames.size() - random() % (frames.size() / 2));
}

TEST(RecordParser, ReadsAllOfACleanStream) {
  Try({.check = ExpectAllOnTime});
  Try({.is_guaranteed = true, .check = ExpectAllOnTime});
}

TEST(RecordParser, FollowsAThreadFromMasterToMaster) {
  Try({.faults = {.migrates = true}, .check = ExpectAllOnTime});
}

TEST(RecordParser, ReadsGrayTimestamps) {
  Try({.faults = {.is_gray = true}, .check = ExpectAllOnTime});
}

TEST(RecordParser, KeepsOrderWithAStoppedCounter) {
  EXPECT_EQ(Try({.faults = {.is_stopped = true}}), 1);
}

TEST(RecordParser, KeepsOrderWithWrongTimestamps) {
  EXPECT_EQ(Try({.spoils_timestamps = true}), 1);
  EXPECT_GT(Try({.spoils_timestamps = true, .harm = Wrap}), 0.6);
}

TEST(RecordParser, CountsWhatIsDropped) {
  EXPECT_GT(Try({.faults = {.drop = 0.0005, .migrates = true}}), 0.9);
  EXPECT_GT(Try({.faults = {.drop = 0.02},
                 .check = [](const Checker& checker, uint64_t) { EXPECT_GT(checker.breaks, 0); }}),
            0.2);
}

TEST(RecordParser, ReadsWhatAWrapHasLeft) { EXPECT_GT(Try({.harm = Wrap}), 0.6); }

TEST(RecordParser, ReadsUpToACut) { EXPECT_GT(Try({.harm = CutEnd}), 0.6); }

TEST(RecordParser, BearsAllAtOnce) {
  EXPECT_GT(Try({.faults = {.drop = 0.002, .migrates = true, .is_stopped = true},
                 .harm =
                     [](Stream& frames, Random& random) {
                       Wrap(frames, random);
                       CutEnd(frames, random);
                     }}),
            0.3);
}

// These are not reported in the stream, so only a mark can tell that a block is whole.
size_t PlaceIn(const Stream& frames, Random& random) {
  return random() % (frames.size() / 32) * 16;
}

TEST(RecordParser, NoticesAMissingStretch) {
  const auto harm = [](Stream& frames, Random& random) {
    const auto begin = frames.begin() + static_cast<ptrdiff_t>(PlaceIn(frames, random));
    frames.erase(begin, begin + static_cast<ptrdiff_t>(16 + random() % (frames.size() / 128) * 16));
  };
  EXPECT_GT(Try({.may_crash = false, .harm = harm}), 0.7);
}

TEST(RecordParser, RecoversAfterGarbage) {
  const auto harm = [](Stream& frames, Random& random) {
    std::generate_n(&frames[PlaceIn(frames, random)],
                    std::min<size_t>(frames.size() / 4, 1 + random() % 500), std::ref(random));
  };
  EXPECT_GT(Try({.may_crash = false, .harm = harm}), 0.75);
  EXPECT_GT(Try({.is_guaranteed = true, .may_crash = false, .harm = harm}), 0.75);
}

TEST(RecordParser, NoticesAFlippedBit) {
  const auto harm = [](Stream& frames, Random& random) {
    frames[PlaceIn(frames, random) + random() % 16] ^= 1 << random() % 8;
  };
  EXPECT_GT(Try({.may_crash = false, .harm = harm}), 0.75);
  EXPECT_GT(Try({.is_guaranteed = true, .may_crash = false, .harm = harm}), 0.75);
}

TEST(RecordParser, ReadsStaleMemoryOnce) {
  const auto harm = [](Stream& frames, Random& random) {
    const Stream stale(frames.begin() + static_cast<ptrdiff_t>(PlaceIn(frames, random)),
                       frames.end());
    frames.insert(frames.end(), stale.begin(), stale.end());
  };
  EXPECT_GT(Try({.may_crash = false, .harm = harm}), 0.75);
}

void ExpectAll(const SimulatedBoard& board, const std::vector<DataPacket>& packets) {
  Checker checker(board);
  const ParserOptions options;
  RecordParser parser(checker, options);
  for (const DataPacket& packet : packets) parser.OnData(packet);
  parser.Finish();
  ExpectAllOnTime(checker, board.events.size());
}

// Its ports are, from offset 0: plain, marked, timestamped, and both.
TEST(RecordParser, ReadsTheTraceHubsStores) {
  const SimulatedBoard board(1, kTraceHub, false);
  std::vector<DataPacket> packets;
  for (const auto& [channel, offset, value, nanos] : board.stores) {
    ASSERT_LT(offset, 0x20);
    packets.push_back({value, nanos, static_cast<uint16_t>(channel), 0, 32, (offset & 8) != 0,
                       (offset & 16) != 0});
  }
  ExpectAll(board, packets);
}

// What p_basic makes of each write(): a timestamp on the first piece, and then a flag. A piece of
// 64 bits may come as two halves that both have the timestamp.
void AddWrite(std::span<const SimulatedStore> words, int width, bool splits,
              std::vector<DataPacket>& out) {
  const auto channel = static_cast<uint16_t>(words[0].channel);
  for (size_t i = 0; i < words.size(); ++i) {
    DataPacket packet{words[i].value, words[0].nanos,         channel, 0, 32,
                      false,          i <= (splits ? 1U : 0U)};
    if (width == 64 && i + 1 < words.size()) {
      packet.value |= uint64_t{words[++i].value} << 32;
      packet.bits = 64;
    }
    out.push_back(packet);
  }
  out.push_back({.channel = channel});
}

TEST(RecordParser, ReadsWhatWriteSends) {
  const SimulatedBoard board(2, kCoreSightInvariant, false);
  std::vector<std::vector<SimulatedStore>> records;
  std::map<uint32_t, size_t> open;
  for (const SimulatedStore& store : board.stores) {
    if (store.offset == kCoreSightInvariant.first_word) {
      open[store.channel] = records.size();
      records.emplace_back();
    }
    records[open[store.channel]].push_back(store);
  }
  ASSERT_TRUE(std::ranges::any_of(records,
                                  [](auto& one) { return one.size() > abi::stm::kWordsPerWrite; }));
  for (const auto& [width, splits] : {std::pair(32, false), {64, false}, {32, true}}) {
    std::vector<DataPacket> packets;
    for (std::span<const SimulatedStore> rest : records) {
      for (size_t size = 0; !rest.empty(); rest = rest.subspan(size)) {
        size = std::min<size_t>(rest.size(), abi::stm::kWordsPerWrite);
        AddWrite(rest.first(size), width, splits, packets);
      }
    }
    ExpectAll(board, packets);
  }
}

TEST(RecordParser, KeepsOtherMastersApartWhenTold) {
  const SimulatedBoard board(3, kCoreSightInvariant, false);
  for (const bool ignores : {true, false}) {
    Checker checker(board);
    ParserOptions options{.masters_differ = !ignores};
    options.ignored_masters[7] = ignores;
    RecordParser parser(checker, options);
    for (const auto& [channel, offset, value, nanos] : board.stores) {
      const bool is_first = offset == kCoreSightInvariant.first_word;
      parser.OnData({value, nanos, static_cast<uint16_t>(channel), 0x40, 32, is_first, is_first});
      parser.OnData({~value, nanos, static_cast<uint16_t>(channel), 7, 32});
    }
    parser.Finish();
    ExpectAllOnTime(checker, board.events.size());
  }
}

}  // namespace
}  // namespace weft::stm
