// Whatever packets come, the parser hands out only whole records, each lane's in rising time, and
// nothing reads or writes out of bounds. The input is a script of packets, which can also ask for
// a mark with a right check, since chance would never find one.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>
#include <numeric>

#include "capture/packing.h"
#include "converter/frames.h"
#include "converter/record_parser.h"

namespace weft::stm {
namespace {

using namespace abi::stm;

class Handler final : public EventHandler {
 public:
  void OnModule(const ModuleRecord&) override {}
  void OnMark(const Mark&) override {}
  void OnEvents(const Mark& owner, std::span<const HeldEvent> events,
                const uint32_t* words) override {
    std::map<uint64_t, uint64_t>& times = threads_[{owner.image, owner.tid}];
    for (const HeldEvent& event : events) {
      const auto [place, is_new] = times.emplace(event.stamp.ordinal, event.time);
      if (!is_new || (place != times.begin() && std::prev(place)->second >= event.time) ||
          (std::next(place) != times.end() && std::next(place)->second <= event.time)) {
        std::abort();
      }
      const auto record = EventRecord::Of({words + event.offset, event.size}, owner.frame_base);
      if (record.payload.size() >= event.size) std::abort();
      uint8_t out[kMaxUnpackedSize];
      const PayloadShape shape{owner.capture, 8 * (record.id % 2), record.id / 2 % 4,
                               record.id / 8 % 4};
      const Bytes packed(reinterpret_cast<const uint8_t*>(record.payload.data()),
                         record.payload.size_bytes());
      if (Unpack(shape, packed, out).value_or(0) % 8 != 0) std::abort();
    }
  }
  void OnGap(uint64_t, uint64_t begin, uint64_t end, uint64_t) override {
    if (begin > end) std::abort();
  }
  void OnBreak(uint64_t, uint64_t) override {}

 private:
  // Times, by ordinal.
  std::map<std::pair<uint64_t, uint32_t>, std::map<uint64_t, uint64_t>> threads_;
};

Mark TakeMark(FuzzedDataProvider& input) {
  const auto bits = input.ConsumeIntegral<uint16_t>();
  return {.version = 1,
          .flags = static_cast<uint8_t>(bits & 15),
          .lane = static_cast<uint16_t>(bits >> 4 & 1),
          .tenure = 1U + (bits >> 5 & 1),
          .image = bits >> 6 & 1U,
          .count = (bits & 128) != 0 ? input.ConsumeIntegral<uint64_t>() : bits >> 8 & 31U,
          .time = input.ConsumeIntegral<uint64_t>() >> 3 >> 8 * (bits >> 13),
          .spread = input.ConsumeIntegral<uint8_t>(),
          .tid = input.ConsumeBool() ? 1U : 0U,
          .sum = kFirstSum,
          .capture = input.ConsumeIntegral<uint32_t>()};
}

void Play(FuzzedDataProvider& input) {
  ParserOptions options{.masters_differ = input.ConsumeBool()};
  for (uint32_t channel = 0; channel < 2 && input.ConsumeBool(); ++channel)
    options.last_marks.push_back(
        {TakeMark(input), channel, input.ConsumeBool(), input.ConsumeBool(), true});
  Handler handler;
  RecordParser parser(handler, options);
  uint64_t ticks = 0;
  while (input.remaining_bytes() > 0) {
    const auto order = input.ConsumeIntegral<uint8_t>();
    DataPacket packet{.ticks = ticks, .channel = static_cast<uint16_t>(order >> 3 & 1), .bits = 32};
    const auto send = [&](uint64_t value, bool is_first) {
      packet.value = value;
      packet.is_marked = packet.has_timestamp = is_first;
      parser.OnData(packet);
    };
    if (order % 8 < 3) {
      send(ShortHeader(256 + input.ConsumeIntegral<uint8_t>(), order % 8) |
               order >> 4 << kSequenceShift,
           true);
      for (int i = 0; i < order % 8; ++i) send(input.ConsumeIntegral<uint16_t>(), false);
    } else if (order % 8 == 3) {
      uint32_t words[17] = {ShortHeader(static_cast<uint32_t>(ControlId::kMark), 16)};
      StoreUnchecked(reinterpret_cast<uint8_t*>(words + 1), TakeMark(input));
      words[16] = std::accumulate(words, words + 16, kFirstSum, AddToSum);
      if ((order & 16) != 0) send(ShortHeader(static_cast<uint32_t>(ControlId::kTick), 0), true);
      for (const uint32_t& word : words) send(word, &word == words);
    } else if (order % 8 == 4) {
      parser.OnData({input.ConsumeIntegral<uint64_t>(), ticks, packet.channel, input.ConsumeBool(),
                     input.PickValueInArray<uint8_t>({0, 8, 32, 64}), (order & 16) != 0,
                     (order & 32) != 0});
    } else if (order % 8 == 5) {
      ticks += (order & 16) != 0 ? input.ConsumeIntegral<uint64_t>() : order;
    } else if (order % 8 == 6) {
      parser.OnBreak(static_cast<Break>(order / 8 % kBreakKinds));
    } else {
      (order & 16) != 0 ? parser.OnSync() : parser.OnFrequency(input.ConsumeIntegral<uint32_t>());
    }
  }
  parser.Finish();
}

}  // namespace
}  // namespace weft::stm

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static_cast<void>(weft::stm::GuessFormat({data, std::min<size_t>(size, 128)}, {}, {}));
  FuzzedDataProvider input(data, size);
  weft::stm::Play(input);
  return 0;
}
