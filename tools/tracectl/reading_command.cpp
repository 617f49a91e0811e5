#include "tracectl/reading_command.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdio>

#include "analysis/call_text.h"
#include "analysis/trace_time.h"

namespace weft::tracectl {
namespace {

using namespace std::chrono_literals;

constexpr size_t kDamageShown = 10;
constexpr size_t kNoticesShown = 3;

Option IdsOption(std::string names, std::string help, std::vector<int32_t>& out) {
  return {std::move(names), "ID", std::move(help), true,
          [&out](const std::string& text) -> Result<> {
            const char* const end = text.data() + text.size();
            for (const char* next = text.data();; ++next) {
              const auto parsed = std::from_chars(next, end, out.emplace_back());
              next = parsed.ptr;
              if (parsed.ec != std::errc() || (next != end && *next != ',')) {
                return Fail("'{}' is not an id, or a list of them with commas", text);
              }
              if (next == end) return {};
            }
          }};
}

}  // namespace

std::vector<Option> ReadingCommand::Options() {
  std::vector<Option> options = OwnOptions();
  options.insert(
      options.end(),
      {ListOption("trace", "DIR", "The trace, or a folder of traces (default: weft.trace)", words_),
       PatternsOption("-e,--event", "Take only these events or functions",
                      selectors_.events.include),
       PatternsOption("-x,--exclude", "Leave these out", selectors_.events.exclude),
       TextOption("-f,--filter", "EXPR", "Take only what matches, as in 'fd == 3 && len > 100'",
                  filter_),
       IdsOption("-p,--pid", "Take only these processes", selectors_.pids),
       IdsOption("--tid", "Take only these threads", selectors_.tids),
       TextOption("--since", "TIME",
                  "From 2s before the end, +2s after the start, or an ISO 8601 time",
                  selectors_.since),
       TextOption("--until", "TIME", "Up to such a time", selectors_.until)});
  return options;
}

Option ReadingCommand::JsonOption() {
  return FlagOption("--json", "One JSON object a line", json_);
}

Option ReadingCommand::WideOption() {
  wide_ = false;
  return FlagOption("-w,--wide", "Show names and lines in full", wide_);
}

Result<int> ReadingCommand::Run() {
  WEFT_TRY(TakeWords(words_));
  if (words_.size() > 1) {
    return Fail(
        "'{}' and '{}' were both given as the trace; to read several as one, name a folder "
        "that holds them",
        words_[0], words_[1]);
  }
  if (!filter_.empty()) {
    auto parsed = filter::Expression::Parse(filter_);
    if (!parsed) {
      for (const std::string& line : parsed.error().Lines(filter_)) PrintMessage(line);
      return 1;
    }
    selectors_.filter = std::move(*parsed);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  next_progress_ = std::chrono::steady_clock::now() + 500ms;

  const std::string source = words_.empty() ? "weft.trace" : words_[0];
  if (std::optional<Result<int>> status = ReadOtherwise(source, selectors_)) return *status;
  WEFT_TRY_VALUE(trace, ctf::OpenTrace(source));
  WEFT_TRY_VALUE(selection, Select(trace));
  for (const std::string& warning : selection.warnings()) PrintMessage(warning);
  const Result<> read = Read(trace, selection);
  const Result<> written = Output().Finish();
  if (Output().is_open()) ReportState(trace);
  WEFT_TRY(read);
  WEFT_TRY(written);
  return is_damaged_ ? 1 : 0;
}

Result<analysis::Selection> ReadingCommand::Select(const ctf::Trace& trace) const {
  return analysis::Selection::Bind(selectors_, trace.catalog);
}

void ReadingCommand::ReportState(const ctf::Trace& trace) {
  EndProgress();
  size_t shown = 0;
  for (const ctf::Damage& damage : trace.damage) {
    if (shown++ == kDamageShown) {
      PrintMessage(fmt::format("and {} more damaged places", trace.damage.size() - kDamageShown));
      break;
    }
    PrintMessage(damage.Message());
  }
  if (trace.cut_off_time) {
    std::string time;
    analysis::AppendSeconds(time, *trace.cut_off_time - trace.catalog.start_time);
    const bool is_live = std::ranges::any_of(trace.chunks, &ctf::Chunk::is_being_written);
    PrintMessage(fmt::format("{} {}, so events after +{}s may be missing", trace.folder,
                             is_live ? "is still being recorded" : "was cut off", time));
  }
  if (trace.damage.empty()) return;
  is_damaged_ = true;
  PrintMessage(fmt::format("what is whole was read; to mend the rest, run: tracectl repair {}",
                           trace.folder));
}

void ReadingCommand::ReportLosses(const ctf::Trace& trace, const analysis::Selection& selection) {
  uint64_t lost = 0;
  for (const Gap& gap : trace.gaps) lost += gap.lost;
  Output().Flush();
  if (!Output().is_open()) return;
  const std::vector<std::string>& notices = trace.catalog.notices;
  for (size_t i = 0; i < notices.size() && !trace.catalog.classes.empty(); ++i) {
    if (i == kNoticesShown) {
      PrintMessage(fmt::format("and {}, which tracectl info shows",
                               analysis::Counted(notices.size() - i, "more notice")));
      break;
    }
    PrintMessage(notices[i]);
  }
  if (selection.read_options().since > trace.catalog.start_time) {
    PrintMessage(
        "calls that began before --since are left out, or shown from their next event; "
        "start earlier to see them whole");
  }
  if (lost == 0) return;
  PrintMessage(fmt::format("{} lost {}, so calls are missing; times across a gap are marked",
                           trace.folder, analysis::Counted(lost, "event")));
}

void ReadingCommand::ReportNothing(const ctf::Trace& trace, std::string_view things) {
  EndProgress();
  const Catalog& catalog = trace.catalog;
  if (catalog.classes.empty()) {
    PrintMessage(fmt::format("{} has no events", trace.folder));
    for (const std::string& notice : catalog.notices) PrintMessage(notice);
  } else {
    PrintMessage(fmt::format("no {} are selected in {}", things, trace.folder));
  }
}

std::function<void(double)> ReadingCommand::Progress() {
  // A job in the background must not draw over the prompt.
  const bool has_screen = isatty(STDERR_FILENO) != 0 && tcgetpgrp(STDERR_FILENO) == getpgrp();
  if (!has_screen) return {};
  return [this](double done) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_progress_) return;
    next_progress_ = now + 100ms;
    shows_progress_ = true;
    std::fprintf(stderr, "\rweft: reading, %2.0f%%", done * 100);
  };
}

void ReadingCommand::EndProgress() {
  if (std::exchange(shows_progress_, false)) std::fprintf(stderr, "\r%20s\r", "");
}

analysis::TextOutput& ReadingCommand::Output() {
  EndProgress();
  if (!output_) {
    auto settings =
        json_ ? analysis::TextOutput::Settings() : analysis::TextOutput::Detect(STDOUT_FILENO);
    if (wide_) settings.width = 0;
    output_.emplace(STDOUT_FILENO, settings);
  }
  return *output_;
}

}  // namespace weft::tracectl
