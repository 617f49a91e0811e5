#include "converter/frames.h"

#include <algorithm>
#include <string>
#include <utility>

namespace weft::stm {
namespace {

constexpr uint32_t kFrameSync = 0x7fffffff;
constexpr uint16_t kHalfSync = 0x7fff;
constexpr uint8_t kLastSourceId = 0x6f;

std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// A sync is 21 nibbles of F and a 0, and then comes a version: F00, and 3 or 4.
size_t CountSyncs(std::string_view stp) {
  const std::string_view run = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff";
  size_t count = 0;
  for (size_t at = stp.find(run); at != stp.npos; at = stp.find(run, at)) {
    at = stp.find_first_not_of('\xff', at);
    if (at == stp.npos || at + 3 > stp.size()) break;
    uint32_t next = 0;
    std::memcpy(&next, &stp[at], 3);
    const uint32_t version = next % 16 == 15 ? next >> 4 : next % (1 << 20);
    count += version == 0x300f0 || version == 0x400f0 ? 1 : 0;
  }
  return count;
}

}  // namespace

void Deframer::PassOn() {
  if (out_size_ != 0) take_({out_.data(), std::exchange(out_size_, 0)});
}

void Deframer::TakeFrame(const uint8_t* frame) {
  constexpr uint64_t kIdBits = 0x0001000100010001;
  const auto low = LoadUnchecked<uint64_t>(frame);
  const auto high = LoadUnchecked<uint64_t>(frame + 8);
  uint8_t* out = &out_[out_size_];
  if (((low | high) & kIdBits) == 0) [[likely]] {
    if (id_ != format_.trace_id) return;
    constexpr uint64_t kSpread = 0x0000200040008001;  // Moves bit n to bit 16 n.
    out = StoreUnchecked(out, low | ((frame[15] & 15) * kSpread & kIdBits));
    StoreUnchecked(out, high | ((frame[15] >> 4) * kSpread & kIdBits));
    out_size_ += 15;
    return;
  }
  if (low == high && low == (uint64_t{kFrameSync} << 32 | kFrameSync)) {
    PassOn();
    id_ = 0;
    return on_barrier_();
  }
  for (int pair = 0; pair < 8; ++pair) {
    const uint8_t even = frame[2 * pair];
    const uint8_t extra = frame[15] >> pair & 1;
    uint8_t odd_owner = id_;
    if ((even & 1) != 0) {
      id_ = even >> 1;
      met_[id_ / 64] |= uint64_t{1} << id_ % 64;
      if (extra == 0) odd_owner = id_;
    } else if (id_ == format_.trace_id) {
      *out++ = even | extra;
    }
    if (pair < 7 && odd_owner == format_.trace_id) *out++ = frame[2 * pair + 1];
  }
  out_size_ = out - out_.data();
}

void Deframer::FeedMemory(Bytes bytes) {
  while (!bytes.empty()) {
    if (frame_size_ == 0 && bytes.size() >= sizeof frame_) {
      TakeFrame(bytes.data());
      bytes = bytes.subspan(sizeof frame_);
      continue;
    }
    frame_[frame_size_] = bytes[0];
    bytes = bytes.subspan(1);
    frame_size_ = (frame_size_ + 1) % sizeof frame_;
    if (frame_size_ == 0) TakeFrame(frame_);
  }
}

// No frame has 0xff in an even place, since that would be the id 0x7f.
void Deframer::FeedPort(Bytes bytes) {
  for (const uint8_t byte : bytes) {
    recent_ = recent_ >> 8 | uint32_t{byte} << 24;
    frame_[frame_size_++] = byte;
    if (recent_ == kFrameSync) {
      frame_size_ = 0;
      is_aligned_ = true;
    } else if (frame_size_ % 2 == 0 && recent_ >> 16 == kHalfSync) {
      frame_size_ -= 2;
    } else if (frame_size_ == sizeof frame_) {
      frame_size_ = 0;
      if (is_aligned_) TakeFrame(frame_);
    }
  }
}

void Deframer::Feed(Bytes bytes) {
  if (format_.framing == Framing::kNone) {
    if (!bytes.empty()) take_(bytes);
    return;
  }
  out_.resize(std::max(out_.size(), bytes.size() + 2 * sizeof frame_));
  format_.framing == Framing::kMemory ? FeedMemory(bytes) : FeedPort(bytes);
  PassOn();
}

std::optional<Format> GuessFormat(Bytes sample, std::optional<Framing> framing,
                                  std::optional<uint8_t> trace_id) {
  std::optional<Format> best;
  size_t most = 0;
  const auto attempt = [&](Format format) {
    std::string stp;
    Deframer deframer(format, [&stp](Bytes bytes) { stp += AsText(bytes); }, [] {});
    deframer.Feed(sample);
    if (const size_t count = CountSyncs(stp); count > most) {
      most = count;
      best = format;
    }
    return deframer;
  };
  const std::string_view text = AsText(sample);
  for (const Framing one : {Framing::kMemory, Framing::kPort, Framing::kNone}) {
    if (framing.value_or(one) != one || (trace_id && !framing && one == Framing::kNone)) continue;
    if (one == Framing::kNone || trace_id) {
      attempt({one, trace_id.value_or(0)});
      continue;
    }
    // Random bytes name every id. Some of a sync, as a frame has it, shows that it is worth trying.
    if (text.find("\xfe\xff\xfe\xff") == text.npos ||
        (one == Framing::kPort && text.find("\xff\xff\xff\x7f") == text.npos)) {
      continue;
    }
    const Deframer survey = attempt({one, 1});
    for (uint8_t id = 2; id <= kLastSourceId; ++id) {
      if (survey.HasMet(id)) attempt({one, id});
    }
  }
  return best;
}

}  // namespace weft::stm
