#include "recording/ring_drain.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "abi/record.h"
#include "abi/shared_word.h"
#include "base/file.h"
#include "recording/record_contexts.h"
#include "schema/context_layout.h"
#include "schema/event_layout.h"

namespace weft::recording {
namespace {

constexpr size_t kPrefixWords = sizeof(abi::RecordPrefix) / 8;
constexpr uint8_t kTailReturnSize = sizeof(bool) + sizeof(uint32_t);
constexpr size_t kMaxNotices = 100;
constexpr uint64_t kMaxClockJitter = 1'000'000;
// A function's entry site is within its prologue's length of its address.
constexpr int64_t kMaxPrologue = 512;

// What the process's time namespace adds to CLOCK_MONOTONIC.
uint64_t MonotonicOffset(const std::string& process) {
  std::istringstream words(ReadFile("/proc/" + process + "/timens_offsets").value_or(""));
  std::string clock;
  int64_t seconds = 0;
  uint64_t nanos = 0;
  words >> clock >> seconds >> nanos;
  return static_cast<uint64_t>(seconds) * 1'000'000'000 + nanos;
}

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

// How to encode a record whose fields are just its words.
struct alignas(32) PlainProbe {
  uint64_t header = 0;
  uint32_t frame_shift = 0;
  uint16_t class_id = 0;
  bool is_tail_return = false;
  // Where each word goes, and then the event's size. Words that it lacks go to its end.
  uint8_t offsets[abi::kMaxRegisterWords + 1] = {};
};

// The headers that a chunk has shown to be right, of such probes. Most records are those, and
// comparing a header takes the place of checking it and finding its codec.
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
[[gnu::noinline]] void EncodeRun(const PlainProbes& plain, const uint64_t* last,
                                 const uint8_t* full, ClockMap::Segment segment, uint32_t tid,
                                 Progress& progress) {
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

}  // namespace

void Pipeline::Notice(const std::string& text) {
  if (notices.size() > kMaxNotices || notices.contains(text)) return;
  const std::string said =
      notices.size() < kMaxNotices ? text : "there are more such notices, which are left out";
  notices.insert(text);
  (void)sink.AddNotice(said);  // A sink that fails goes on failing.
  options.on_notice(said);
}

uint32_t SymbolKeyAt(std::span<const probes::ModuleImage::Entry> entries, int64_t address) {
  const auto next =
      std::ranges::lower_bound(entries, address, {}, &probes::ModuleImage::Entry::address);
  return next != entries.end() && next->address - kMaxPrologue < address ? next->symbol_key : 0;
}

ProbeDirectory::ProbeDirectory(const Options& options, pid_t pid)
    : options_(options),
      pid_(pid),
      monotonic_offset_(MonotonicOffset(std::to_string(pid)) - MonotonicOffset("self")) {}

void ProbeDirectory::Add(Module& module, uint32_t first_id, uint64_t flags_address,
                         uint32_t table_index) {
  const size_t first = first_id / abi::kIdsPerPage;
  const size_t count = (module.flags.size() + abi::kIdsPerPage - 1) / abi::kIdsPerPage;
  pages_.resize(std::max(pages_.size(), first + count));
  for (size_t i = 0; i < count; ++i)
    pages_[first + i] = {&module.codecs[i * abi::kIdsPerPage], module.shared_from_this()};
  loaded_.resize(std::max<size_t>(loaded_.size(), table_index + 1));
  loaded_[table_index] = {&module, flags_address};
}

void ProbeDirectory::LookAtCode() {
  if (!options_.contexts.Has(ContextType::kCallstackUser)) return;
  if (stacks_ == nullptr) stacks_ = options_.module_finder->OpenStacks(pid_);
  if (stacks_ != nullptr) stacks_->Refresh();
}

const ProbeCodec* ProbeDirectory::FindFirst(uint32_t id, Pipeline& pipeline) {
  if (id / abi::kIdsPerPage >= pages_.size()) return nullptr;
  const Page& page = pages_[id / abi::kIdsPerPage];
  if (page.module == nullptr) return nullptr;
  const size_t flag = page.codecs - page.module->codecs.data() + id % abi::kIdsPerPage;
  return pipeline.catalog.MakeCodec(*page.module, flag, pipeline.declarations);
}

uint32_t ProbeDirectory::CalleeKey(uint64_t word) const {
  if (static_cast<int64_t>(word) < 0) return static_cast<uint32_t>(word);
  for (const Loaded& loaded : loaded_) {
    if (loaded.module == nullptr) continue;
    const auto address = static_cast<int64_t>(word - loaded.flags_address);
    if (const uint32_t key = SymbolKeyAt(loaded.module->entries, address)) return key;
  }
  return 0;
}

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
