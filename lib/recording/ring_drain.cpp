#include "recording/ring_drain.h"

#include <algorithm>

#include "abi/record.h"
#include "abi/shared_word.h"
#include "recording/plain_records.h"
#include "recording/record_contexts.h"
#include "schema/context_layout.h"
#include "schema/event_layout.h"

namespace weft::recording {
namespace {

constexpr uint64_t kMaxClockJitter = 1'000'000;

// Returns the end of the event's fields, or null if the payload is not one of this probe's.
[[gnu::always_inline]] inline uint8_t* EncodeFields(const ProbeCodec& codec, ProbeCodec::Form form,
                                                    const uint64_t* words, uint32_t size,
                                                    const ProbeDirectory& directory,
                                                    Pipeline& pipeline, uint8_t* out) {
  if (form == ProbeCodec::Form::kWords) [[likely]] {
    if (size != codec.words_size) return nullptr;
    for (uint32_t i = 0; i < size / 8; ++i) {
      StoreUnchecked(out, abi::LoadRelaxed(words[i]));
      out += codec.sizes[i];
    }
    return out;
  }
  if (form == ProbeCodec::Form::kTailReturn) {
    if (size != 8) return nullptr;
    return StoreUnchecked(StoreUnchecked(out, true),
                          directory.CalleeKey(abi::LoadRelaxed(words[0])));
  }
  // The encoder looks at some bytes twice, and the process could change them in between.
  alignas(8) uint8_t copy[8 * abi::kMaxPayloadWords + abi::kMaxReadBytes + 8];
  if (size > sizeof copy - 8) return nullptr;
  std::memcpy(copy, words, size);
  out = pipeline.encoder.Encode(*codec.format, codec.has_marks, {copy, size}, out);
  if (out != nullptr && pipeline.encoder.has_cut_value()) pipeline.Notice(codec.format->cut_notice);
  return out;
}

[[gnu::noinline]] uint8_t* EncodeWithContexts(const ProbeCodec& codec, const uint64_t* words,
                                              uint32_t size, const ProbeDirectory& directory,
                                              Pipeline& pipeline, uint8_t* out) {
  Bytes payload(reinterpret_cast<const uint8_t*>(words), size);
  out = EncodeContexts(codec.contexts, payload, directory.stacks(), out);
  if (out == nullptr) return nullptr;
  return EncodeFields(codec, codec.inner_form, reinterpret_cast<const uint64_t*>(payload.data()),
                      payload.size(), directory, pipeline, out);
}

}  // namespace

void RingDrain::ReportGap(Pipeline& pipeline, uint64_t end_time) {
  const uint64_t begin_time = std::max(last_time_, std::min(flush_time_, end_time));
  (void)pipeline.sink.WriteGap({process_, cpu_, begin_time, std::max(begin_time, end_time),
                                unreported_loss_, pipeline.options.channel});
  unreported_loss_ = 0;
}

void RingDrain::Encode(Pipeline& pipeline, ProbeDirectory& directory, const ring::Chunk& chunk,
                       std::vector<uint32_t>& tids) {
  const auto* in = reinterpret_cast<const uint64_t*>(chunk.bytes.data());
  const uint64_t* const end = in + chunk.bytes.size() / 8;
  uint8_t* const start = pipeline.packet.data();
  // Such a packet stays in the cache until it is written, and goes to a relay without being cut.
  constexpr size_t kFullSize = size_t{240} << 10;
  static_assert(kFullSize + probes::kMaxEventSize + kMaxContextsSize + 64 <= kMaxPacketContent);
  uint8_t* const full = start + kFullSize;
  const uint64_t* const last_plain =
      end - std::min<size_t>(end - in, kPrefixWords + abi::kMaxRegisterWords);
  PlainProbes plain;
  ClockMap::Segment segment;
  uint32_t last_tid = 0;
  uint32_t left = chunk.count;
  const uint64_t clock_offset =
      pipeline.clock.clock() == abi::Clock::kMonotonic ? directory.monotonic_offset() : 0;

  while (left > 0 && static_cast<size_t>(end - in) >= kPrefixWords) {
    // One packet, up to a record that is damaged or does not fit.
    uint8_t* out = start;
    uint64_t first_time = 0;
    uint64_t last_time = last_time_;
    const uint32_t left_before = left;
    bool intact = true;
    while (left > 0 && out < full && static_cast<size_t>(end - in) >= kPrefixWords) {
      __builtin_prefetch(in + 128);
      const uint64_t ticks = abi::LoadRelaxed(in[0]) - clock_offset;
      const uint64_t place = abi::LoadRelaxed(in[1]);
      const uint64_t header = abi::LoadRelaxed(in[2]);
      const uint32_t size = abi::RecordPayloadSize(header);
      const uint64_t* const words = in + kPrefixWords;
      if (header != abi::RecordHeader(abi::RecordId(header), size) || size % 8 != 0 ||
          size / 8 > static_cast<size_t>(end - words)) [[unlikely]] {
        in = end;  // Without its length, no later record can be found.
        break;
      }
      in = words + size / 8;
      if (!segment.Holds(ticks)) [[unlikely]]
        segment = pipeline.clock.Find(ticks).value_or(ClockMap::Segment{});
      const ProbeCodec* codec = directory.Find(abi::RecordId(header), pipeline);
      intact = codec != nullptr && segment.length != 0;
      if (!intact) [[unlikely]]
        break;

      // Strictly rising, so that readers can merge rings without ties within one.
      uint64_t time = segment.ToNanos(ticks);
      if (time <= last_time) [[unlikely]] {
        if (last_time - time > kMaxClockJitter) ++backward_steps_;
        time = last_time + 1;
      }
      const auto tid = static_cast<uint32_t>(place);
      if (out == start) first_time = time;
      uint8_t* next = WriteEventHeader(out, codec->class_id, time, out == start ? time : last_time,
                                       tid, (place >> 32) + codec->frame_shift);
      next = codec->form != ProbeCodec::Form::kWithContexts
                 ? EncodeFields(*codec, codec->form, words, size, directory, pipeline, next)
                 : EncodeWithContexts(*codec, words, size, directory, pipeline, next);
      intact = next != nullptr;
      if (!intact) [[unlikely]]
        break;
      if (tid != last_tid) [[unlikely]]
        tids.push_back(last_tid = tid);
      out = next;
      last_time = time;
      --left;
      plain.Add(header, *codec);
      if (in >= last_plain || plain.Find(abi::LoadRelaxed(in[2])) == nullptr) continue;
      Progress progress{in, out, last_time, left};
      ClockMap::Segment own = segment;
      own.first_tick += clock_offset;
      EncodeRun(plain, last_plain, full, own, tid, progress);
      in = progress.in;
      out = progress.out;
      last_time = progress.last_time;
      left = progress.left;
    }
    if (out != start) {
      if (unreported_loss_ != 0) ReportGap(pipeline, first_time);
      (void)pipeline.sink.WritePacket({process_, cpu_, first_time, last_time, left_before - left,
                                       Bytes(start, out), pipeline.options.channel});
      last_time_ = last_time;
      pipeline.met_events = true;
    }
    if (!intact) {
      met_damage_ = true;
      ++unreported_loss_;
      --left;
    }
  }
  met_damage_ |= left != 0 || in != end;
  unreported_loss_ += left;
}

uint64_t RingDrain::Drain(Pipeline& pipeline, ProbeDirectory& directory,
                          std::optional<uint64_t> flush_time, std::vector<uint32_t>& tids) {
  uint64_t bytes = 0;
  const bool flush = flush_time.has_value();
  reader_.BeginPass();
  while (const auto chunk = reader_.IsDrained() ? std::nullopt : reader_.Next(flush)) {
    unreported_loss_ += chunk->lost_before;
    Encode(pipeline, directory, *chunk, tids);
    bytes += chunk->bytes.size();
  }
  if (flush) {
    unreported_loss_ += reader_.TakeTrailingLoss();
    if (unreported_loss_ != 0) ReportGap(pipeline, MonotonicNow());
    flush_time_ = *flush_time;
    if (const uint64_t count = std::exchange(backward_steps_, 0)) {
      pipeline.Notice(fmt::format("the clock went back, so {} event{} the time of an earlier one",
                                  count, count == 1 ? " has" : "s have"));
    }
  }
  return bytes;
}

}  // namespace weft::recording
