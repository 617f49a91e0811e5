#include <unistd.h>

#include <climits>
#include <cstdio>

#include "analysis/slow_call_filter.h"
#include "attach/recorded_probes.h"
#include "base/units.h"
#include "consumer/stm_hardware.h"
#include "control/paths.h"
#include "net/address.h"
#include "recording/clock_map.h"
#include "recording/launch.h"
#include "recording/record_command.h"
#include "recording/record_process.h"
#include "sdt/module_files.h"
#include "tracectl/capture_options.h"
#include "tracectl/commands.h"
#include "tracectl/record_output.h"

namespace weft::tracectl {
namespace {

// One line on a terminal, which is rewritten a few times a second and taken away before any
// message.
class ProgressLine {
 public:
  void Update(const std::string& text) {
    const uint64_t now = recording::MonotonicNow();
    // Not from the background, nor when the command has taken the terminal for itself.
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (now < next_ || isatty(STDERR_FILENO) == 0 || (foreground > 0 && foreground != getpgrp()))
      return;
    next_ = now + 250'000'000;
    shown_ = true;
    std::fprintf(stderr, "\r\x1b[Kweft: %s\r", text.c_str());
  }
  void Clear() {
    if (std::exchange(shown_, false)) std::fputs("\r\x1b[K", stderr);
  }

 private:
  uint64_t next_ = recording::MonotonicNow() + 200'000'000;
  bool shown_ = false;
};

std::string Describe(const SinkTotals& totals) {
  return fmt::format("{} events, {} lost, {}", totals.events, totals.lost,
                     FormatSize(totals.bytes));
}

class Record : public Command {
 public:
  Record()
      : Command("record",
                "Record a command and its descendants (record -- COMMAND), or a running process") {}

  std::vector<Option> Options() override {
    return output_.Around({
        NumberOption("-p,--pid", "PID", "Record this running process", pid_),
        DurationOption("--duration", "With -p or --all-processes: stop after this long", duration_),
        ListOption("--probe", "SPEC",
                   "Attach to [elf:]FILE:SYMBOL_GLOB, FILE:'long f(int n, char *s)' or "
                   "sdt:FILE:PROVIDER:NAME",
                   probes_.specs),
        FlagOption("--all-processes", "With --probe: in every process of the system",
                   probes_.all_processes),
        PatternsOption("-e,--event", "Take these events or functions (all)", patterns_),
        PatternsOption("-x,--exclude", "Leave these out", exclusions_),
        TextOption("-f,--filter", "EXPR", "Take only what matches, as in 'fd == 3 && len > 100'",
                   filter_),
        ContextOption(options_.contexts),
        DurationOption("--min-duration", "Keep only calls this slow, with their callers",
                       min_duration_),
        ChoiceOption("--deref", {"none", "default", "all"}, "Which pointers are followed", deref_),
        FlagOption("--block", "On a full buffer, wait for a bounded time (for a command)", block_),
        FlagOption("--discard", "On a full buffer, drop and count (for -p)", discard_),
        FlagOption("--overwrite", "Keep the newest events, and write them at the end", overwrite_),
        BufferSizeOption(buffer_size_),
        DurationOption("--block-timeout", "The bound of --block (2s)", block_timeout_),
        IgnoreSeccompOption(options_.ignore_seccomp),
    });
  }

  std::vector<std::string>* TrailingWords() override { return &words_; }

  Result<int> Run() override {
    WEFT_TRY(CheckOptions());
    if (!CheckFilter(filter_)) return 1;
    if (const Result<> runnable = words_.empty() ? Result<>() : recording::CheckRunnable(words_[0]);
        !runnable) {
      PrintMessage(runnable.error().message);
      return runnable.error().system_code == ENOENT ? 127 : 126;
    }
    FillOptions();
    WEFT_TRY(UseHardware());
    if (!words_.empty()) probes_.command = words_[0];
    WEFT_TRY_VALUE(attacher, probes_.specs.empty() ? std::unique_ptr<recording::Attacher>()
                                                   : attach::MakeAttacher(probes_, options_));
    WEFT_TRY_VALUE(summary, words_.empty()
                                ? recording::RecordProcess(static_cast<pid_t>(pid_.value_or(0)),
                                                           duration_, options_, attacher.get())
                                : recording::RecordCommand(words_, options_, attacher.get()));
    progress_.Clear();
    if (summary.error) PrintMessage(summary.error->message + "; the recording ended there");
    const bool has_sent = stm_ != nullptr && stm_->sent() != 0;
    const std::string why = summary.why_empty.empty() || has_sent ? "" : ": " + summary.why_empty;
    if (stm_ == nullptr || summary.totals.events != 0)
      PrintMessage(fmt::format("{} in {}{}", Describe(summary.totals), output_.location(), why));
    if (stm_ != nullptr) {
      PrintMessage(DescribeSent(summary.totals) + (has_sent ? "; " + stm_->NextStep() : why));
    }
    return summary.status == 0 && summary.error ? 1 : summary.status;
  }

 private:
  Result<> CheckOptions() const {
    if (probes_.all_processes && probes_.specs.empty())
      return Fail("--all-processes goes with --probe; for compiled-in probes, create a session");
    if (pid_ ? !words_.empty() : words_.empty() && !probes_.all_processes)
      return Fail("give either a command to run, after --, or a process, with -p PID");
    WEFT_TRY(CheckPid(pid_));
    if (duration_ && !words_.empty())
      return Fail("--duration goes with -p; to limit a command, record `timeout 10s COMMAND`");
    if (int{block_} + int{discard_} + int{overwrite_} > 1)
      return Fail("choose one of --block, --discard and --overwrite");
    if (overwrite_ && output_.live_timer() != 0)
      return Fail("--overwrite writes only at the end, so give it or --live, not both");
    WEFT_TRY(CheckBufferSize(buffer_size_));
    return {};
  }

  Result<> UseHardware() {
    WEFT_TRY_VALUE(hardware, stm::StmHardware::StartIfOn(stm::State(control::DaemonFolder())));
    if (hardware == nullptr) return {};
    const char* refused = min_duration_                                        ? "--min-duration"
                          : options_.contexts.Has(ContextType::kCallstackUser) ? "callstack-user"
                          : net::IsRelayUrl(output_.location())                ? "a relay"
                                                                               : nullptr;
    if (refused != nullptr) {
      return Fail(
          "{} needs the events here, but they go to {}; first run `tracectl use-hardware none`",
          refused, hardware->settings().Name());
    }
    if (block_ || discard_) hardware->SetGuaranteed(block_);
    stm_ = std::move(hardware);
    options_.hardware = stm_.get();
    return {};
  }

  std::string DescribeSent(const SinkTotals& totals) const {
    return fmt::format("{} events, {} lost, sent to {}", stm_->sent(), totals.lost,
                       stm_->settings().Name());
  }

  void FillOptions() {
    using abi::FullPolicy;
    options_.rules = MakeRules(patterns_, exclusions_, filter_);
    options_.policy =
        discard_ || (words_.empty() && !block_) ? FullPolicy::kDiscard : FullPolicy::kBlock;
    if (overwrite_) options_.policy = FullPolicy::kOverwrite;
    if (deref_ != "default")
      options_.deref = deref_ == "all" ? probes::Deref::kAll : probes::Deref::kNone;
    options_.buffers.budget = buffer_size_.value_or(options_.buffers.budget);
    options_.holds_events = overwrite_;
    if (output_.live_timer() != 0) options_.max_flush_period = output_.live_timer() / 2;
    if (block_timeout_)
      options_.block_timeout_ms =
          std::min<uint64_t>((*block_timeout_ + 999'999) / 1'000'000, INT_MAX);
    options_.module_finder = &finder_;
    options_.open_sink = [this](uint64_t start_time) -> Result<std::unique_ptr<TraceSink>> {
      WEFT_TRY_VALUE(writer, output_.Open(start_time, words_, options_.policy == FullPolicy::kBlock,
                                          block_ || overwrite_, options_.on_notice));
      return min_duration_ ? analysis::KeepSlowCalls(std::move(writer), *min_duration_)
                           : std::move(writer);
    };
    options_.on_notice = [this](const std::string& text) {
      progress_.Clear();
      PrintMessage(text);
    };
    options_.on_progress = [this](const SinkTotals& totals) {
      if (stm_ != nullptr) return progress_.Update(DescribeSent(totals));
      progress_.Update(overwrite_ ? "keeping the newest events; Ctrl-C writes them"
                                  : Describe(totals));
    };
  }

  RecordOutput output_;
  std::vector<std::string> words_;
  std::vector<std::string> patterns_;
  std::vector<std::string> exclusions_;
  std::string filter_;
  std::optional<uint64_t> pid_;
  std::optional<uint64_t> duration_;
  std::optional<uint64_t> min_duration_;
  std::optional<uint64_t> buffer_size_;
  std::optional<uint64_t> block_timeout_;
  std::string deref_ = "default";
  bool block_ = false;
  bool discard_ = false;
  bool overwrite_ = false;
  attach::RecordedProbes probes_;
  std::unique_ptr<stm::StmHardware> stm_;
  recording::Options options_;
  sdt::ProcModuleFinder finder_;
  ProgressLine progress_;
};

}  // namespace

std::unique_ptr<Command> MakeRecordCommand() { return std::make_unique<Record>(); }

}  // namespace weft::tracectl
