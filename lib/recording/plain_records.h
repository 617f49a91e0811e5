// Encodes runs of records whose fields are just their words, which most are.
#pragma once

#include <array>

#include "abi/record.h"
#include "abi/shared_word.h"
#include "recording/clock_map.h"
#include "recording/module_catalog.h"
#include "schema/event_layout.h"

namespace weft::recording {

inline constexpr size_t kPrefixWords = sizeof(abi::RecordPrefix) / 8;
inline constexpr uint8_t kTailReturnSize = sizeof(bool) + sizeof(uint32_t);

struct alignas(32) PlainProbe {
  uint64_t header = 0;
  uint32_t frame_shift = 0;
  uint16_t class_id = 0;
  bool is_tail_return = false;
  // Where each word goes, and then the event's size. Words that it lacks go to its end.
  uint8_t offsets[abi::kMaxRegisterWords + 1] = {};
};

// The headers that a chunk has shown to be right. Comparing a header takes the place of checking it
// and finding its codec.
class PlainProbes {
 public:
  PlainProbes() { known_[0].header = abi::RecordHeader(1, 0); }  // No header that leads here.

  void Add(uint64_t header, const ProbeCodec& codec) {
    const bool is_tail_return = codec.form == ProbeCodec::Form::kTailReturn;
    if ((codec.form != ProbeCodec::Form::kWords && !is_tail_return) ||
        codec.class_id >= kExtendedEventId) {
      return;
    }
    PlainProbe& probe = known_[abi::RecordId(header) % known_.size()];
    probe = {header, codec.frame_shift, static_cast<uint16_t>(codec.class_id), is_tail_return};
    probe.offsets[0] = kShortEventHeaderSize;
    for (uint32_t i = 0; i < abi::kMaxRegisterWords; ++i) {
      const uint8_t size = is_tail_return ? (i == 0 ? kTailReturnSize : 0) : codec.sizes[i];
      probe.offsets[i + 1] = probe.offsets[i] + size;
    }
  }

  const PlainProbe* Find(uint64_t header) const {
    const PlainProbe& probe = known_[abi::RecordId(header) % known_.size()];
    return probe.header == header ? &probe : nullptr;
  }

 private:
  std::array<PlainProbe, 512> known_;
};

// Where encoding has got to.
struct Progress {
  const uint64_t* in;
  uint8_t* out;
  uint64_t last_time;
  uint32_t left;
};

// Encodes the next records for as long as nothing is unusual: they are plain, of the thread `tid`,
// and soon after each other within `segment`. Each starts before `last`, and has room there.
[[gnu::noinline]] inline void EncodeRun(const PlainProbes& plain, const uint64_t* last,
                                        const uint8_t* full, ClockMap::Segment segment,
                                        uint32_t tid, Progress& progress) {
  auto [in, out, last_time, left] = progress;
  while (left > 0 && out < full && in < last) {
    __builtin_prefetch(in + 128);
    const uint64_t ticks = abi::LoadRelaxed(in[0]);
    const uint64_t place = abi::LoadRelaxed(in[1]);
    const uint64_t header = abi::LoadRelaxed(in[2]);
    const PlainProbe* probe = plain.Find(header);
    const uint64_t time = segment.ToNanos(ticks);
    if (probe == nullptr || static_cast<uint32_t>(place) != tid || !segment.Holds(ticks) ||
        time - last_time - 1 >= UINT32_MAX) [[unlikely]] {
      break;
    }
    // A callee that is given by its key is negative. Its low half follows a `true`.
    const uint64_t first = abi::LoadRelaxed(in[kPrefixWords]);
    if ((static_cast<uint64_t>(probe->is_tail_return) & ~first >> 63) != 0) [[unlikely]]
      break;
    StoreUnchecked(
        StoreUnchecked(
            StoreUnchecked(StoreUnchecked(out, probe->class_id), static_cast<uint32_t>(time)), tid),
        static_cast<uint32_t>((place >> 32) + probe->frame_shift));
    // Every word that a record could have: a loop over those that it has is mispredicted.
    StoreUnchecked(out + kShortEventHeaderSize, probe->is_tail_return ? first << 8 | 1 : first);
#pragma GCC unroll 8
    for (uint32_t i = 1; i < abi::kMaxRegisterWords; ++i)
      StoreUnchecked(out + probe->offsets[i], abi::LoadRelaxed(in[kPrefixWords + i]));
    out += probe->offsets[abi::kMaxRegisterWords];
    in += kPrefixWords + abi::RecordPayloadSize(header) / 8;
    last_time = time;
    --left;
  }
  progress = {in, out, last_time, left};
}

}  // namespace weft::recording
