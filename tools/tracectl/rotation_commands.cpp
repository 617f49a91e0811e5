#include "tracectl/session_command.h"

namespace weft::tracectl {
namespace {

class Rotate : public SessionCommand {
 public:
  Rotate() : SessionCommand("rotate", "Finish a session's current chunk, and go on in a new one") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {TextOption("session", "SESSION", "The session (the current one)", session_),
            FlagOption("-n,--no-wait", "Do not wait until the chunk can be read", no_wait_)};
  }
  Result<> Act() override { return Do(control::Rotate{}); }
};

class EnableRotation : public SessionCommand {
 public:
  EnableRotation() : SessionCommand("enable-rotation", "Rotate a session by time or by size") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {SessionOption(), PeriodOption("--timer", "This often, as in 30s or 1.5h", period_),
            SizeOption("--size", "After so much, as in 100M", size_)};
  }

  Result<> Act() override {
    if (period_ == 0 && size_.value_or(0) == 0) return Fail("give --timer or --size, above 0");
    if (period_ != 0) WEFT_TRY(Do(control::ScheduleRotation{false, period_}));
    return size_.value_or(0) != 0 ? Do(control::ScheduleRotation{true, *size_}) : Result<>();
  }

  uint64_t period_ = 0;
  std::optional<uint64_t> size_;
};

class DisableRotation : public SessionCommand {
 public:
  DisableRotation() : SessionCommand("disable-rotation", "End a session's schedule of rotations") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {SessionOption(), FlagOption("--timer", "That by time", timer_),
            FlagOption("--size", "That by size", size_)};
  }

  Result<> Act() override {
    if (!timer_ && !size_) return Fail("give --timer or --size");
    if (timer_) WEFT_TRY(Do(control::ScheduleRotation{false}));
    return size_ ? Do(control::ScheduleRotation{true}) : Result<>();
  }

  bool timer_ = false;
  bool size_ = false;
};

}  // namespace

void AddRotationCommands(std::vector<std::unique_ptr<Command>>& commands) {
  commands.push_back(std::make_unique<Rotate>());
  commands.push_back(std::make_unique<EnableRotation>());
  commands.push_back(std::make_unique<DisableRotation>());
}

}  // namespace weft::tracectl
