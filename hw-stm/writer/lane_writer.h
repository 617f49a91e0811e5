// Writes the records of one lane, front to back, to any
//
//   struct Port {
//     bool Send(const Word* words, uint32_t count);  // False if it is known to have failed.
//     uint64_t Now();
//     uint32_t Unplaced();
//   };
//
// It calls no libc and leaves vector registers alone. The caller has the lane to itself.
#pragma once

#include "abi/read_plan.h"
#include "abi/shared_word.h"
#include "abi/stm_area.h"
#include "writer/stimulus.h"

namespace weft::stm {

// As it would go into a ring. It is packed where it lies, and three words ahead of it are free.
struct Event {
  uint32_t id;
  uint32_t table_index;
  uint32_t frame;
  uint8_t* payload;
  uint32_t contexts_size;
  uint32_t words_size;
  uint32_t size;
};

// Leaves out the bytes that mean nothing, and returns the number of 32-bit words that are left.
[[gnu::always_inline]] inline uint32_t Pack(const Event& event, uint32_t packing) {
  uint8_t* out = event.payload + event.contexts_size;
  const uint8_t* in = out;
  const auto move_word = [&in](uint8_t* to) {
    uint64_t word = 0;
    __builtin_memcpy(&word, in, 8);
    __builtin_memcpy(to, &word, 8);
    in += 8;
  };
  for (uint32_t i = 0; i < event.words_size / 8; ++i) {
    move_word(out);
    out += abi::stm::KeptBytes(packing, i);
  }
  while (in < event.payload + event.size) {
    abi::ReadResult result{};
    __builtin_memcpy(&result, in, sizeof result);
    in += sizeof result;
    const auto head = static_cast<uint16_t>(result.size | static_cast<uint32_t>(result.state)
                                                              << abi::stm::kReadStateShift);
    __builtin_memcpy(out, &head, sizeof head);
    out += sizeof head;
    for (uint32_t done = 0; done < result.size; done += 8) move_word(out + done);
    out += result.size;
  }
  const auto size = static_cast<uint32_t>(out - event.payload);
  if (size % 4 != 0) reinterpret_cast<Word*>(event.payload)[size / 4] &= ~(~0U << 8 * (size % 4));
  return (size + 3) / 4;
}

template <typename Port>
class LaneWriter {
 public:
  LaneWriter(abi::stm::Area& area, uint32_t index, Port port)
      : area_(area), lane_(area.lanes[index]), port_(port) {}

  // `frame` is that of the thread's first event. Most others will be a little further down.
  bool Open(uint32_t tid, uint32_t frame) {
    ++lane_.tenure;
    lane_.frame_base = frame + abi::stm::kNearSteps / 2;
    abi::StoreRelaxed(lane_.tid, tid);
    if (Mark(abi::stm::kOpens)) return true;
    abi::StoreRelaxed(lane_.tid, 0);
    return false;
  }

  void Close(uint8_t flags) {
    Mark(flags | abi::stm::kCloses);
    abi::StoreRelaxed(lane_.tid, 0);
  }

  [[gnu::always_inline]] bool Write(const Event& event) {
    using namespace abi::stm;
    if (lane_.words >= kBlockWords || lane_.beat != abi::LoadRelaxed(area_.beat)) [[unlikely]] {
      if (!LaneWriter(*this).Mark(0)) return false;
    }
    if ((lane_.used[event.table_index / 32] >> event.table_index % 32 & 1) == 0) [[unlikely]]
      LaneWriter(*this).Use(event.table_index);

    const uint32_t packing = event.id < kPackedIds ? area_.packings[event.id] : 0;
    const uint32_t count = Pack(event, packing);
    Word* const payload = reinterpret_cast<Word*>(event.payload);
    Word* words = payload - 1;
    const uint32_t below = lane_.frame_base - event.frame;
    if (count < kNearWords && event.id < kNearIds && (below & ~(2 * kNearSteps - 2)) == 0) {
      words[0] = NearHeader(event.id, count, below / 2);
    } else if (count < kFramed && (packing & kNeedsNoFrame) != 0) {
      words[0] = ShortHeader(event.id, count);
    } else if (count + 1 < kFramed && event.id < kShortIds) {
      *words-- = event.frame;
      words[0] = ShortHeader(event.id, kFramed + count + 1);
    } else {
      *words-- = event.frame;
      *words-- = abi::RecordHeader(event.id, 4 * (count + 1)) >> 32;
      words[0] = ShortHeader(event.id, kLong);
    }
    // Counted first, so that an event which is abandoned is known to be lost.
    words[0] |= (static_cast<uint32_t>(lane_.count++) & kSequenceMask) << kSequenceShift;
    const auto total = static_cast<uint32_t>(payload + count - words);
    if (!port_.Send(words, total)) [[unlikely]] {
      --lane_.count;
      return false;
    }
    lane_.sum = Sum(lane_.sum, words, total);
    lane_.words += total;
    return true;
  }

  // Ends a block. Its modules are named again, in case the start of it has been overwritten.
  [[gnu::noinline]] bool Mark(uint8_t flags) {
    using namespace abi::stm;
    const uint32_t beat = abi::LoadAcquire(area_.beat);  // Pairs with the consumer's store.
    const uint32_t changes = abi::LoadRelaxed(area_.module_changes);
    for (uint32_t i = 0; i < abi::kMaxModules / 32; ++i) {
      for (uint32_t bits = lane_.used[i]; bits != 0; bits &= bits - 1)
        NameModule(32 * i + __builtin_ctz(bits));
      lane_.named[i] = changes == lane_.module_changes ? lane_.used[i] : 0;
      lane_.used[i] = 0;
    }
    lane_.module_changes = changes;

    const Setup& setup = area_.setup;
    if (setup.is_guaranteed != 0) flags |= kGuaranteed;
    if (setup.transport == Transport::kModel) flags |= kModelled;
    const Word tick = ShortHeader(static_cast<uint32_t>(ControlId::kTick), 0);
    const uint64_t time = port_.Now();
    if (!port_.Send(&tick, 1)) return false;
    const uint64_t spread = port_.Now() - time;
    const abi::stm::Mark mark{
        .version = kRecordVersion,
        .flags = flags,
        .lane = static_cast<uint16_t>(&lane_ - area_.lanes),
        .tenure = lane_.tenure,
        .image = setup.image,
        .count = lane_.count,
        .time = time,
        .spread = spread < UINT32_MAX ? static_cast<uint32_t>(spread) : UINT32_MAX,
        .pid = setup.pid,
        .tid = lane_.tid,
        .frame_base = lane_.frame_base,
        .sum = lane_.sum,
        .unplaced = port_.Unplaced(),
        .capture = setup.capture,
        .check = 0};
    if (!SendControl(ControlId::kMark, mark)) return false;
    lane_.sum = kFirstSum;
    lane_.words = 0;
    lane_.beat = beat;
    return true;
  }

 private:
  [[gnu::always_inline]] static uint32_t Sum(uint32_t sum, const Word* words, uint32_t count) {
#ifdef __clang__
#pragma clang loop unroll(disable)
#endif
    for (uint32_t i = 0; i < count; ++i) sum = abi::stm::AddToSum(sum, words[i]);
    return sum;
  }

  template <typename Body>
  bool SendControl(abi::stm::ControlId id, const Body& body) {
    constexpr uint32_t kCount = sizeof body / 4;
    Word words[1 + kCount];
    words[0] = abi::stm::ShortHeader(static_cast<uint32_t>(id), kCount);
    for (uint32_t i = 1; i < kCount; ++i) words[i] = reinterpret_cast<const Word*>(&body)[i - 1];
    words[kCount] = Sum(abi::stm::kFirstSum, words, kCount);
    return port_.Send(words, 1 + kCount);
  }

  [[gnu::noinline]] void NameModule(uint32_t index) {
    const abi::stm::KnownModule& module = area_.modules[index];
    SendControl(abi::stm::ControlId::kModule,
                abi::stm::ModuleRecord{area_.setup.image, module.schema, module.flags_address,
                                       module.first_id, 0});
  }

  [[gnu::noinline]] void Use(uint32_t index) {
    const uint32_t bit = 1U << index % 32;
    if ((lane_.named[index / 32] & bit) == 0) NameModule(index);
    lane_.used[index / 32] |= bit;
  }

  abi::stm::Area& area_;
  abi::stm::Lane& lane_;
  Port port_;
};

}  // namespace weft::stm
