#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "analysis/live_table.h"
#include "base/units.h"
#include "recording/clock_map.h"
#include "recording/launch.h"
#include "recording/record_command.h"
#include "recording/record_process.h"
#include "sdt/module_files.h"
#include "tracectl/capture_options.h"
#include "tracectl/commands.h"

namespace weft::tracectl {
namespace {

constexpr uint64_t kShortestInterval = 50'000'000;
constexpr size_t kMaxKeptNotices = 200;

bool NamesResult(const filter::Expression& expression) {
  return std::ranges::any_of(expression.nodes(), [](const filter::Node& node) {
    return node.kind == filter::Node::Kind::kPath && node.path.Spelling(1) == "retval";
  });
}

class Top : public Command {
 public:
  Top() : Command("top", "Show a running program's calls, rates and percentiles, with no trace") {}

  std::vector<Option> Options() override {
    std::vector<std::string> orders = analysis::SortKeys();
    orders.emplace_back("rate");
    return {
        NumberOption("-p,--pid", "PID", "Watch this running process", pid_),
        PatternsOption("-e,--event", "Take these events or functions (all)", patterns_),
        PatternsOption("-x,--exclude", "Leave these out", exclusions_),
        TextOption("-f,--filter", "EXPR",
                   "Count only what matches, as in 'fd == 3' or 'retval < 0'", filter_),
        TextOption("--by", "ARGUMENT", "A row for each value of an argument, as in key or o.tenant",
                   view_.report.by),
        ChoiceOption("-s,--sort", std::move(orders), "The order (total)", view_.report.sort),
        NumberOption("-n,--limit", "N", "Show only the first N rows", limit_),
        DurationOption("-i,--interval", "Refresh this often (1s)", interval_),
        DurationOption("--duration", "With -p: stop after this long", duration_),
        FlagOption("--window", "Count each interval by itself, not all from the start",
                   is_windowed_),
        FlagOption("--summary", "Show nothing until the end", only_summary_),
        FlagOption("--histogram", "Show how the calls' durations are spread",
                   view_.shows_histograms),
        FlagOption("--json", "One JSON object for each row of each refresh", view_.report.json),
        FlagOption("-w,--wide", "Show names and lines in full", view_.has_full_names),
        FlagOption("--block", "With -p: slow the process down rather than lose events", block_),
        BufferSizeOption(buffer_size_),
        IgnoreSeccompOption(options_.ignore_seccomp),
    };
  }

  std::vector<std::string>* TrailingWords() override { return &words_; }

  Result<int> Run() override {
    WEFT_TRY(CheckOptions());
    if (!CheckFilter(filter_)) return 1;
    if (!pid_) WEFT_TRY(recording::CheckRunnable(words_[0]));
    Prepare();
    WEFT_TRY_VALUE(summary,
                   pid_ ? recording::RecordProcess(static_cast<pid_t>(*pid_), duration_, options_)
                        : recording::RecordCommand(words_, options_));
    const uint64_t now = recording::MonotonicNow();
    if (out_->is_open())
      Show({now - start_time_, now - (is_windowed_ ? shown_time_ : start_time_), true});
    WEFT_TRY(out_->Finish());
    if (!out_->is_open()) return summary.status;
    for (const std::string& notice : notices_) PrintMessage(notice);
    if (summary.error) return tl::unexpected(*summary.error);
    if (!summary.why_empty.empty()) PrintMessage("no events: " + summary.why_empty);
    if (summary.totals.events != 0 && !view_.report.by.empty() && !report_->has_met_argument())
      PrintMessage(
          fmt::format("nothing that ran has an argument '{}'; `tracectl list PROGRAM` shows them",
                      view_.report.by));
    if (summary.totals.lost != 0) {
      PrintMessage(
          fmt::format("{} lost, so calls are missing; take fewer with -e or -f, or add --block",
                      analysis::Counted(summary.totals.lost, "event")));
    }
    return summary.status;
  }

 private:
  Result<> CheckOptions() const {
    if (pid_.has_value() != words_.empty())
      return Fail("give either a process, with -p PID, or a command to run, after --");
    WEFT_TRY(CheckPid(pid_));
    if (duration_ && !pid_)
      return Fail("--duration goes with -p; to limit a command, watch `timeout 10s COMMAND`");
    if (interval_ < kShortestInterval)
      return Fail("--interval must be at least {}", FormatDuration(kShortestInterval));
    if (is_windowed_ && only_summary_) return Fail("choose one of --window and --summary");
    return CheckBufferSize(buffer_size_);
  }

  void Prepare() {
    analysis::LiveReport::Settings settings{
        .on_advance = [this](uint64_t time) { return Refresh(time); }};
    if (!view_.report.by.empty()) settings.by.emplace(view_.report.by);
    // A call's duration needs its entry, so the process cannot be the one to choose by results.
    if (auto parsed = filter::Expression::Parse(filter_); parsed && NamesResult(*parsed)) {
      options_.contexts = filter::ContextsIn(*parsed);
      settings.result_filter = std::move(*parsed);
    }
    options_.rules = MakeRules(patterns_, exclusions_, settings.result_filter ? "" : filter_);
    if (!settings.by && filter_.empty()) options_.deref = probes::Deref::kNone;
    if (settings.by && settings.by->is_nested()) options_.deref = probes::Deref::kAll;
    report_.emplace(std::move(settings));

    auto terminal = view_.report.json ? analysis::TextOutput::Settings()
                                      : analysis::TextOutput::Detect(STDOUT_FILENO);
    redraws_ = terminal.width != 0 && !only_summary_;
    if (terminal.width == 0) view_.has_full_names = true;
    if (view_.has_full_names) terminal.width = 0;
    out_.emplace(STDOUT_FILENO, terminal);
    view_.report.limit = limit_.value_or(UINT64_MAX);

    options_.policy = pid_ && !block_ ? abi::FullPolicy::kDiscard : abi::FullPolicy::kBlock;
    options_.buffers.budget = buffer_size_.value_or(options_.buffers.budget);
    options_.module_finder = &finder_;
    options_.open_sink = [this](uint64_t start_time) -> Result<std::unique_ptr<TraceSink>> {
      shown_time_ = start_time_ = start_time;
      return report_->MakeSink();
    };
    // A refresh would wipe these from the screen, so they are shown under the table.
    options_.on_notice = [this](const std::string& text) {
      if (!redraws_) return PrintMessage(text);
      if (notices_.size() < kMaxKeptNotices) notices_.push_back(text);
    };
  }

  Result<> Refresh(uint64_t now) {
    const uint64_t turn = (now - start_time_) / *interval_;
    if (only_summary_ || turn == (shown_time_ - start_time_) / *interval_) return {};
    Show({now - start_time_, now - shown_time_, false});
    shown_time_ = now;
    report_->NextInterval(!is_windowed_);
    if (!out_->is_open()) return Fail("the output has closed");
    return {};
  }

  void Show(const analysis::LiveTimes& times) {
    winsize screen{};
    const size_t notices = times.is_final ? 0 : std::min<size_t>(notices_.size(), 4);
    if (redraws_ && ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0)
      view_.height = screen.ws_row > notices ? screen.ws_row - notices : 0;
    if (redraws_) {
      out_->text() += "\x1b[H\x1b[J";
    } else if (!view_.report.json && shown_time_ != start_time_) {
      out_->EndLine();
    }
    ShowLiveReport(*report_, view_, times, *out_);
    out_->Flush();
    for (const std::string& notice : std::span(notices_).last(notices)) PrintMessage(notice);
  }

  std::vector<std::string> words_;
  std::vector<std::string> patterns_;
  std::vector<std::string> exclusions_;
  std::string filter_;
  std::optional<uint64_t> pid_;
  std::optional<uint64_t> limit_;
  std::optional<uint64_t> interval_ = 1'000'000'000;
  std::optional<uint64_t> duration_;
  std::optional<uint64_t> buffer_size_;
  bool is_windowed_ = false;
  bool only_summary_ = false;
  bool block_ = false;
  analysis::LiveOptions view_;

  recording::Options options_;
  sdt::ProcModuleFinder finder_;
  std::optional<analysis::LiveReport> report_;
  std::optional<analysis::TextOutput> out_;
  std::vector<std::string> notices_;
  bool redraws_ = false;
  uint64_t start_time_ = 0;
  uint64_t shown_time_ = 0;
};

}  // namespace

std::unique_ptr<Command> MakeTopCommand() { return std::make_unique<Top>(); }

}  // namespace weft::tracectl
