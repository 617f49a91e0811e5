#include "converter/timeline.h"

#include <algorithm>
#include <cmath>

namespace weft::stm {
namespace {

constexpr uint64_t kLongestTick = 100'000;
constexpr double kGoodEnough = 1e-5;
constexpr double kTrustedRate = 1e-2;
constexpr size_t kRecentPairs = 16 << 10;
constexpr double kMaxDisorder = 10e9;

double Difference(uint64_t to, uint64_t from) {
  return static_cast<double>(static_cast<int64_t>(to - from));
}

uint64_t Moved(uint64_t time, double by) {
  const auto step = static_cast<int64_t>(std::clamp(by, -0x1p61, 0x1p61));
  return step < 0 ? time - std::min<uint64_t>(time, -step) : time + step;
}

}  // namespace

void Timeline::AssumeRate(double nanos_per_tick, double error) {
  if (error >= rate_error_) return;
  rate_ = nanos_per_tick;
  rate_error_ = error;
}

void Timeline::LearnFrom(const Timeline& survey) {
  AssumeRate(survey.rate_, survey.rate_error_);
  if (rate_ > 0) learned_ = survey.anchor_;
}

void Timeline::Calibrate(const Pair& pair) {
  if (anchor_ && pair.time > anchor_->time) {
    const double ticks = Difference(pair.stamp.ticks, anchor_->stamp.ticks);
    const double span = Difference(pair.time, anchor_->time);
    const double error = static_cast<double>(pair.spread + anchor_->spread) / span + 1 / ticks;
    // One that disagrees with a good rate spans a reset or a pause of the counter, or is damaged.
    const bool agrees =
        rate_ == 0 || std::abs(span / ticks / rate_ - 1) < 4 * (error + rate_error_) + 1e-3;
    if (ticks > 0 && agrees && error < std::max(rate_error_, kGoodEnough)) {
      rate_ = span / ticks;
      rate_error_ = error;
    }
    if (ticks < 0 || !agrees) anchor_.reset();
    if (!agrees) rate_error_ *= 2;
  }
  if (!anchor_ || pair.spread < anchor_->spread / 8) anchor_ = pair;
}

// A timestamp gives only the bits that have changed, so after damage the others can be wrong until
// the next sync. A counter that has only paused is no jump.
bool Timeline::HasJumped(const Pair& pair) const {
  if (!measured_ || rate_error_ > kTrustedRate) return false;
  const double counted = Difference(pair.stamp.ticks, measured_->stamp.ticks) * rate_;
  const double passed = Difference(pair.time, measured_->time);
  const double slack = static_cast<double>(kLongestTick + pair.spread + measured_->spread) +
                       std::abs(passed) * (4 * rate_error_ + 1e-3);
  return counted - passed > slack || (counted < 0 && passed - counted > slack);
}

void Timeline::AddPair(const Stamp& stamp, uint64_t time, uint64_t spread) {
  Pair pair{stamp, time + spread / 2, spread};
  if (last_ && stamp.ticks == last_->stamp.ticks &&
      time > last_->time + last_->spread + kLongestTick)
    has_stopped_ = true;
  if (HasJumped(pair)) {
    recent_.clear();
  } else if (last_ && stamp.ticks < last_->stamp.ticks) {
    if (time <= last_->time + last_->spread) return;  // The map has passed it already.
    recent_.clear();
  }
  Calibrate(pair);
  measured_ = pair;
  // As far as the pair allows, the map goes straight on.
  if (last_ && rate_ > 0) pair.time = std::clamp(TimeOf(stamp), time, time + spread);
  if (!last_ && learned_) {
    const double since = Difference(stamp.ticks, learned_->stamp.ticks) * rate_;
    pair.time = std::clamp(Moved(learned_->time, since), time, time + spread);
  }
  // The order of records is then all that there is, and times must keep it.
  if (last_ && stamp.ticks == last_->stamp.ticks)
    pair.time =
        std::max(pair.time, Moved(last_->time, Difference(stamp.ordinal, last_->stamp.ordinal)));
  // A map that has got ahead slows down, since one that stood still would lose the events' order.
  if (!recent_.empty()) {
    const double least = Difference(stamp.ticks, last_->stamp.ticks) * rate_ / 2;
    const uint64_t earliest = std::min(Moved(last_->time, least), time + spread + kMaxMapError);
    pair.time = std::max({pair.time, earliest, last_->time});
  }
  if (recent_.size() == kRecentPairs) recent_.pop_front();
  recent_.push_back(pair);
  before_ = last_;
  last_ = pair;
  slope_ = 0;
  if (recent_.size() < 2 || pair.time < before_->time) return;  // No slope spans a jump.
  const double ticks = Difference(stamp.ticks, before_->stamp.ticks);
  const double steps = ticks != 0 ? ticks : Difference(stamp.ordinal, before_->stamp.ordinal);
  if (steps > 0) slope_ = Difference(pair.time, before_->time) / steps;
}

bool Timeline::IsAhead(const Stamp& stamp) const {
  return last_ && stamp.ticks > last_->stamp.ticks && recent_.size() > 1 &&
         Difference(stamp.ticks, last_->stamp.ticks) * rate_ < kMaxDisorder;
}

uint64_t Timeline::TimeOf(const Stamp& stamp) const {
  if (!last_) return 0;
  const Stamp& last = last_->stamp;
  if (slope_ > 0 && stamp.ordinal <= last.ordinal && stamp.ticks <= last.ticks &&
      stamp.ticks >= before_->stamp.ticks) [[likely]] {
    if (is_standing()) {
      const double steps = Difference(stamp.ordinal, before_->stamp.ordinal);
      return Moved(before_->time, steps > 0 ? steps * slope_ : steps);
    }
    return Moved(before_->time, Difference(stamp.ticks, before_->stamp.ticks) * slope_) + stamp.tie;
  }
  const auto next = std::ranges::upper_bound(recent_, stamp.ticks, {},
                                             [](const Pair& pair) { return pair.stamp.ticks; });
  if (next != recent_.begin() && next != recent_.end()) {
    const Pair& from = next[-1];
    const double share =
        Difference(stamp.ticks, from.stamp.ticks) / Difference(next->stamp.ticks, from.stamp.ticks);
    return Moved(from.time, share * Difference(next->time, from.time)) + stamp.tie;
  }
  const auto distance = [&stamp](const Pair& pair) {
    return std::abs(Difference(stamp.ticks, pair.stamp.ticks));
  };
  const Pair& edge = next == recent_.begin() ? recent_.front() : *last_;
  // After the counter has gone back, the pair before is of the time before that.
  const Pair& near = before_ && distance(*before_) < distance(edge) ? *before_ : edge;
  if (stamp.ticks == near.stamp.ticks || rate_ == 0)
    return Moved(near.time, Difference(stamp.ordinal, near.stamp.ordinal));
  return Moved(near.time, Difference(stamp.ticks, near.stamp.ticks) * rate_) + stamp.tie;
}

}  // namespace weft::stm
