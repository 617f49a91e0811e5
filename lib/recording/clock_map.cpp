#include "recording/clock_map.h"

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "base/file.h"
#include "recording/cycle_counter.h"

namespace weft::recording {
namespace {

constexpr size_t kMaxSamples = 1 << 16;
// Counters of different CPUs agree only so far, and the kernel's clock may be coarse.
constexpr uint64_t kTolerance = 10'000'000;

abi::Clock ChooseClock() {
  const char* forced = std::getenv("WEFT_CLOCK");
  if (forced != nullptr && std::string_view(forced) == "monotonic") return abi::Clock::kMonotonic;
  const Result<std::string> source =
      ReadFile("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  const bool usable = source && *source == fmt::format("{}\n", kCounterClockSource) &&
                      ReadCycleCounter() < abi::kMonotonicTag / 2;
  return usable ? abi::Clock::kCycleCounter : abi::Clock::kMonotonic;
}

// The tightest of a few tries, since any one can be interrupted.
ClockMap::Sample SampleCycleCounter() {
  ClockMap::Sample best{};
  uint64_t best_width = UINT64_MAX;
  for (int i = 0; i < 4; ++i) {
    const uint64_t before = ReadCycleCounter();
    const uint64_t nanos = MonotonicNow();
    const uint64_t width = ReadCycleCounter() - before;
    if (width < best_width) best = {before + width / 2, nanos};
    best_width = std::min(best_width, width);
  }
  return best;
}

ClockMap::Sample SampleMonotonic() {
  const uint64_t now = MonotonicNow();
  return {now, now};
}

}  // namespace

uint64_t MonotonicNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

ClockMap::ClockMap() : clock_(ChooseClock()) {
  sampler_ = clock_ == abi::Clock::kCycleCounter ? SampleCycleCounter : SampleMonotonic;
  TakeSample();
}

ClockMap::ClockMap(abi::Clock clock, std::function<Sample()> sampler)
    : clock_(clock), sampler_(std::move(sampler)) {
  TakeSample();
}

void ClockMap::TakeSample() {
  Sample sample = sampler_();
  if (!samples_.empty()) {
    const Sample last = samples_.back();
    sample.nanos = std::max(sample.nanos, last.nanos);
    if (sample.ticks <= last.ticks && last.ticks - sample.ticks < kTolerance) return;
    // Some machines restart the counter when they wake.
    if (sample.ticks < last.ticks) samples_ = {{0, last.nanos}};
  }
  samples_.push_back(sample);
  if (samples_.size() < kMaxSamples) return;
  // The older half serves only events that have waited long in an overwriting ring.
  size_t kept = 1;
  for (size_t i = 1; i < samples_.size(); ++i) {
    if (i >= kMaxSamples / 2 || i % 2 == 0) samples_[kept++] = samples_[i];
  }
  samples_.resize(kept);
}

std::optional<ClockMap::Segment> ClockMap::Find(uint64_t ticks) {
  if (ticks >= abi::kMonotonicTag) {
    const uint64_t start = samples_.front().nanos;
    const Segment so_far{start | abi::kMonotonicTag, MonotonicNow() + kTolerance - start, start,
                         uint64_t{1} << 32};
    return so_far.Holds(ticks) ? std::optional(so_far) : std::nullopt;
  }
  if (ticks >= samples_.back().ticks) TakeSample();
  const auto next = std::ranges::upper_bound(samples_, ticks, {}, &Sample::ticks);
  if (next == samples_.begin() || next == samples_.end()) {
    const Sample& edge = next == samples_.begin() ? samples_.front() : samples_.back();
    if (std::max(ticks, edge.ticks) - std::min(ticks, edge.ticks) > kTolerance) return std::nullopt;
    return Segment{ticks, 1, edge.nanos, 0};
  }
  const Sample& first = next[-1];
  const uint64_t length = next->ticks - first.ticks;
  __extension__ using Wide = unsigned __int128;
  const Wide slope = (Wide{next->nanos - first.nanos} << 32) / length;
  return Segment{first.ticks, length, first.nanos,
                 static_cast<uint64_t>(std::min<Wide>(slope, UINT64_MAX))};
}

}  // namespace weft::recording
