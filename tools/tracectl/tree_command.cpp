#include <algorithm>
#include <charconv>
#include <filesystem>

#include "analysis/call_builder.h"
#include "analysis/trace_summary.h"
#include "analysis/tree_text.h"
#include "base/units.h"
#include "tracectl/reading_command.h"

namespace weft::tracectl {
namespace {

constexpr uint64_t kFoldAfter = 8;
constexpr uint64_t kFoldChosenAfter = 100;
constexpr uint64_t kDefaultTail = 30;

class TreeCommand : public ReadingCommand {
 public:
  TreeCommand()
      : ReadingCommand("tree", "Show each thread's calls, with arguments, results and times") {}

 private:
  std::vector<Option> OwnOptions() override {
    return {NumberOption("-d,--depth", "N", "Show only N levels", depth_),
            DurationOption("--min-duration", "Show only calls this slow", min_duration_),
            {"--tail", "",
             "Show only each thread's last calls, with their callers: 30, or as in --tail 100 or "
             "--tail 2ms",
             false,
             [this](const std::string& value) -> Result<> {
               tail_ = true;
               if (value.empty() || TakeTailValue(value)) return {};
               return Fail("'{}' is neither a number of calls nor a duration", value);
             }},
            WordOption("last", "N|TIME", "After --tail: how much to show"),
            FlagOption("--subtrees", "Also show all that the selected calls call", subtrees_),
            FlagOption("--no-fold", "Show every call, however often it is repeated", no_fold_),
            FlagOption("--events", "With --json: give hand-written events lines too", events_),
            WideOption(),
            JsonOption()};
  }

  bool TakeTailValue(const std::string& text) {
    uint64_t count = 0;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), count);
    if (parsed.ec == std::errc() && parsed.ptr == text.data() + text.size()) {
      tail_count_ = count;
    } else if (const Result<uint64_t> time = ParseDuration(text)) {
      tail_time_ = *time;
    }
    return tail_count_ || tail_time_;
  }

  // --tail's value is optional, so it arrives as a bare word.
  Result<> TakeWords(std::vector<std::string>& words) override {
    if (depth_ == 0) return Fail("--depth must be at least 1");
    if (tail_ && !tail_count_ && !tail_time_) {
      const auto value = std::ranges::find_if(words, [this](const std::string& word) {
        std::error_code ignored;
        return !std::filesystem::is_directory(word, ignored) && TakeTailValue(word);
      });
      if (value != words.end()) words.erase(value);
    }
    if (tail_count_ == 0) return Fail("--tail must be at least 1");
    return {};
  }

  analysis::OutlineOptions Outline(ctf::Trace& trace, const analysis::Selection& selection) {
    analysis::OutlineOptions options{.max_depth = depth_.value_or(UINT64_MAX),
                                     .min_duration = min_duration_.value_or(0),
                                     .subtrees = subtrees_,
                                     .has_filter = selection.has_filter()};
    if (!no_fold_ && !tail_ && !json()) {
      options.fold_after = min_duration_ || selection.has_filter() ? kFoldChosenAfter : kFoldAfter;
    }
    if (!tail_) return options;
    analysis::TailFinder finder(tail_time_ ? 1 : tail_count_.value_or(kDefaultTail), options);
    analysis::VisitCalls(trace, selection, finder, Progress());
    options.thread_since = finder.Times();
    if (tail_time_) {
      for (uint64_t& time : options.thread_since) time -= std::min(time, *tail_time_);
    }
    return options;
  }

  analysis::TreeFormat Format() const {
    using enum analysis::TreeFormat;
    if (!json()) return kText;
    return events_ ? kJsonWithEvents : kJson;
  }

  Result<> Read(ctf::Trace& trace, const analysis::Selection& selection) override {
    analysis::SpillFile spill;
    analysis::CallOutline outline(trace.catalog, Outline(trace, selection), spill);
    analysis::VisitCalls(trace, selection, outline, Progress());
    std::vector<analysis::CallOutline::ThreadLog> threads = outline.Take();
    analysis::CallFormatter formatter(trace.catalog, wide());
    analysis::TextOutput& out = Output();
    for (size_t i = 0; i < threads.size() && !spill.error(); ++i) {
      if (i > 0 && !json()) out.EndLine();
      ShowTree(threads[i], spill, depth_.value_or(UINT64_MAX), Format(), formatter, out);
      const uint32_t process = threads[i].thread.process;
      const bool ends_process = i + 1 == threads.size() || threads[i + 1].thread.process != process;
      if (ends_process && !json() && trace.catalog.processes[process].signal) {
        out.Append(fmt::format("process {} {}", trace.catalog.processes[process].pid,
                               analysis::ProcessEnding(trace.catalog, process)),
                   analysis::Style::kWarning);
        out.EndLine();
      }
    }
    if (spill.error()) return tl::unexpected(*spill.error());
    if (threads.empty()) ReportNothing(trace, "calls");
    ReportLosses(trace, selection);
    return {};
  }

  std::optional<uint64_t> depth_;
  std::optional<uint64_t> min_duration_;
  bool tail_ = false;
  std::optional<uint64_t> tail_count_;
  std::optional<uint64_t> tail_time_;
  bool subtrees_ = false;
  bool no_fold_ = false;
  bool events_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeTreeCommand() { return std::make_unique<TreeCommand>(); }

}  // namespace weft::tracectl
