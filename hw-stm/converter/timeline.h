// Maps the hardware's timestamps to CLOCK_MONOTONIC, by the clock pairs in marks. One rising map
// serves all channels, so that a thread's events stay in order on any of them. It starts afresh
// where the counter goes back or jumps, so a damaged timestamp harms little.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

namespace weft::stm {

// When a record began.
struct Stamp {
  uint64_t ticks = 0;
  uint64_t ordinal = 0;  // Counts records. Where the counter has stopped, it stands in for that.
  uint32_t tie = 0;      // How many records just before it have the same ticks.
};

// A time that is further than this outside its block's marks comes from a damaged timestamp.
inline constexpr uint64_t kMaxMapError = 1'000'000;

class Timeline {
 public:
  // The clock was between `time` and `time` + `spread` at `stamp`.
  void AddPair(const Stamp& stamp, uint64_t time, uint64_t spread);
  // 0 before any pair.
  uint64_t TimeOf(const Stamp& stamp) const;
  // Whether a pair that is still to come will say more of it. A stream need not be in the order of
  // time: the model's has a stretch of one process, and then the same stretch of another.
  bool IsAhead(const Stamp& stamp) const;

  // Used until pairs give a better one.
  void AssumeRate(double nanos_per_tick, double error);
  // Starts from what `survey` has learned of the same stream, since a first pair may be a poor one.
  void LearnFrom(const Timeline& survey);
  // 0 if unknown.
  double nanos_per_tick() const { return rate_; }
  double rate_error() const { return rate_error_; }
  // Whether the last two pairs have the same ticks.
  bool is_standing() const { return before_ && before_->stamp.ticks == last_->stamp.ticks; }
  // Whether the counter has stood still for longer than any that runs.
  bool has_stopped() const { return has_stopped_; }

 private:
  struct Pair {
    Stamp stamp;
    uint64_t time = 0;
    uint64_t spread = 0;
  };

  void Calibrate(const Pair& pair);
  bool HasJumped(const Pair& pair) const;

  std::optional<Pair> anchor_;  // An early one, with a small spread.
  std::optional<Pair> learned_;
  std::optional<Pair> before_;
  std::optional<Pair> last_;
  std::optional<Pair> measured_;  // The last, before it was fitted to the map.
  std::deque<Pair> recent_;       // In rising ticks, up to the last.
  double slope_ = 0;  // From `before_` to `last_`: by tick or, if they have the same, by record.
  double rate_ = 0;
  double rate_error_ = 1e9;
  bool has_stopped_ = false;
};

}  // namespace weft::stm
