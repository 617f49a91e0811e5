#include "consumer/drain_job.h"

#include <poll.h>

#include "capture/scratch_folder.h"
#include "consumer/drain.h"
#include "consumer/set_up.h"
#include "consumer/stm_hardware.h"
#include "recording/clock_map.h"
#include "recording/record_command.h"
#include "recording/signal_watch.h"
#include "store/store.h"

namespace weft::stm {
namespace {

using recording::MonotonicNow;

// Dumps as often as the job asks, and no more after a failure.
class Metronome {
 public:
  Metronome(const DrainJob& job, const Settings& settings, Drain& drain)
      : period_(job.period), settings_(settings), drain_(drain) {}

  void Tick() {
    if (!period_ || !result_ || MonotonicNow() - last_time_ < *period_) return;
    result_ = drain_.Dump(settings_);
    last_time_ = MonotonicNow();
  }
  const Result<>& result() const { return result_; }

 private:
  std::optional<uint64_t> period_;
  const Settings& settings_;
  Drain& drain_;
  uint64_t last_time_ = MonotonicNow();
  Result<> result_;
};

void Wait(const DrainJob& job, const recording::SignalWatch& signals, Metronome& metronome) {
  const uint64_t start = MonotonicNow();
  while (metronome.result() && !signals.Next() &&
         MonotonicNow() - start < job.duration.value_or(UINT64_MAX)) {
    pollfd watched{signals.fd(), POLLIN, 0};
    poll(&watched, 1, job.period || job.duration ? 5 : -1);
    metronome.Tick();
  }
}

Result<int> Record(const State& state, const Settings& settings, DrainJob& job,
                   Metronome& metronome) {
  WEFT_TRY_VALUE(hardware, StmHardware::Start(state, settings));
  const std::unique_ptr<SessionOutput> nowhere = store::OpenNothing();
  job.options.hardware = hardware.get();
  job.options.open_sink = [&](uint64_t start_time) { return nowhere->OpenTrace("", start_time); };
  job.options.on_progress = [&](const SinkTotals&) { metronome.Tick(); };
  WEFT_TRY_VALUE(summary, recording::RecordCommand(job.command, job.options));
  if (hardware->sent() == 0 && !summary.why_empty.empty()) job.options.on_notice(summary.why_empty);
  return summary.status;
}

// `signals` is null for a command, whose recording watches them.
Result<DrainOutcome> Capture(const State& state, const Settings& settings, DrainJob& job,
                             const recording::SignalWatch* signals) {
  if (settings.sink_kind == SinkKind::kNone) {
    return Fail(
        "{} has no sink that Weft can read; capture its output by other means, and save the "
        "schema with `tracectl stm schema`",
        settings.Name());
  }
  Drain drain(state, job.path);
  Metronome metronome(job, settings, drain);
  DrainOutcome outcome{.source = settings.Name()};
  if (signals == nullptr) {
    WEFT_TRY_VALUE(status, Record(state, settings, job, metronome));
    outcome.status = status;
  } else if (job.follows) {
    job.options.on_notice(fmt::format("capturing from {}; Ctrl-C ends that", settings.Name()));
    Wait(job, *signals, metronome);
  }
  WEFT_TRY(metronome.result());
  WEFT_TRY(drain.Dump(settings));
  drain.Finish();
  outcome.bytes = drain.bytes();
  if (drain.has_wrapped()) {
    job.options.on_notice(
        "the buffer has wrapped, so only the newest events are left; take fewer "
        "events, or a larger --buffer-size");
  }
  if (outcome.bytes == 0) {
    return Fail("the sink of {} is empty, so {} is not written; {}", settings.Name(), job.path,
                signals == nullptr ? "no event has reached it"
                : settings.changes.empty() || !job.follows
                    ? "record something first, or give a command after --"
                    : "recordings go there only after `tracectl use-hardware stm`");
  }
  return outcome;
}

// With the hardware as `tracectl use-hardware stm` has left it.
Result<DrainOutcome> CaptureAsSet(const State& state, Settings settings, DrainJob& job,
                                  const recording::SignalWatch* signals) {
  const Choice& asked = job.choice;
  Choice& choice = settings.choice;
  if ((asked.is_model && !choice.is_model) ||
      (!asked.device.empty() && asked.device != settings.device) ||
      (!asked.sink.empty() && asked.sink != settings.sink) ||
      (asked.buffer_size != 0 && asked.buffer_size != choice.buffer_size)) {
    return Fail(
        "{} is in use, and those options ask for another or resize it; leave them out, or give "
        "them to `tracectl use-hardware stm`",
        settings.Name());
  }
  if (!settings.is_on && (job.follows || signals == nullptr))
    return Fail("{} has not been drained; first run `tracectl stm drain` alone", settings.Name());
  if (!asked.mode.empty()) choice.mode = asked.mode;
  if (!asked.faults.empty()) choice.faults = asked.faults;
  if (asked.channels != 0) choice.channels = asked.channels;
  Result<DrainOutcome> outcome = Capture(state, settings, job, signals);
  if (!settings.is_on && !state.HasNotes()) WEFT_TRY(TurnOff(state, true));
  return outcome;
}

}  // namespace

Result<DrainOutcome> RunDrainJob(const State& state, DrainJob job) {
  WEFT_TRY(CheckOutput(job.path));
  job.follows = job.follows || job.duration || job.period;
  std::optional<recording::SignalWatch> watch;
  if (job.command.empty()) {
    WEFT_TRY_VALUE(started, recording::SignalWatch::Start());
    watch = std::move(started);
  }
  const recording::SignalWatch* signals = watch ? &*watch : nullptr;
  WEFT_TRY_VALUE(saved, state.Load());
  if (saved) return CaptureAsSet(state, *saved, job, signals);
  if (job.choice.is_model && job.command.empty()) {
    return Fail(
        "nothing has been recorded through the model; first run `tracectl use-hardware stm "
        "--model`, or give a command after --");
  }

  // A command's notes are this capture's alone.
  WEFT_TRY_VALUE(scratch, job.command.empty() ? ScratchFolder() : ScratchFolder::Make(job.path));
  WEFT_TRY_VALUE(settings, SetUp(job.choice, scratch.path()));
  // If the source was off, there is nothing to take yet.
  job.follows = job.follows || OwnsSource(settings);
  Result<DrainOutcome> outcome =
      Capture(job.command.empty() ? state : State(scratch.path()), settings, job, signals);
  // Whoever has chosen the STM meanwhile has found it set up, and relies on that.
  if (Result<std::optional<Settings>> now = state.Load();
      now && *now && (*now)->is_on && (*now)->device_path == settings.device_path &&
      !settings.changes.empty()) {
    (*now)->changes.insert((*now)->changes.begin(), settings.changes.begin(),
                           settings.changes.end());
    if (state.Save(**now)) return outcome;
  }
  if (const Result<> restored = Restore(settings); !restored)
    job.options.on_notice(restored.error().message);
  return outcome;
}

}  // namespace weft::stm
