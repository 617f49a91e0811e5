#include "analysis/trace_summary.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include <fmt/format.h>

#include "analysis/call_text.h"
#include "analysis/trace_time.h"
#include "base/terminal_text.h"
#include "base/units.h"
#include "schema/value_json.h"

namespace weft::analysis {
namespace {

constexpr size_t kProcessesShown = 50;
constexpr size_t kThreadsShown = 20;

void AppendNumber(std::string& out, std::string_view key, uint64_t number) {
  AppendJsonUnsigned(out.append(",\"").append(key).append("\":"), number);
}

void AppendText(std::string& out, std::string_view key, std::string_view text) {
  AppendJsonString(out.append(",\"").append(key).append("\":"), text);
}

template <typename Range, typename Append>
void AppendArray(std::string& out, std::string_view key, const Range& items, Append append) {
  out.append(",\"").append(key).append("\":[");
  for (const auto& item : items) {
    if (out.back() != '[') out += ',';
    append(item);
  }
  out += ']';
}

void ShowFact(TextOutput& out, std::string_view label, std::string_view text) {
  out.Append(fmt::format("{:<11}", label), Style::kHeading);
  out.Line(Printable(text));
}

}  // namespace

std::string ProcessEnding(const Catalog& catalog, uint32_t process) {
  const ProcessInfo& info = catalog.processes[process];
  if (info.signal) {
    const char* name = sigabbrev_np(*info.signal);
    return name != nullptr ? fmt::format("was killed by SIG{}", name)
                           : fmt::format("was killed by signal {}", *info.signal);
  }
  if (info.exit_code) return fmt::format("exited with {}", *info.exit_code);
  return info.end_time ? "ended" : "was still running";
}

TraceSummary::TraceSummary(const ctf::Trace& trace, const Selection& selection)
    : trace_(trace),
      catalog_(trace.catalog),
      selection_(selection),
      class_counts_(catalog_.classes.size()),
      processes_(catalog_.processes.size()) {}

bool TraceSummary::OnEvents(std::span<const Event> events) {
  const Event* previous = nullptr;
  uint64_t* thread_count = nullptr;
  for (const Event& event : events) {
    if (!selection_.Takes(event)) continue;
    if (previous == nullptr || previous->tid != event.tid || previous->process != event.process) {
      thread_count = &processes_[event.process].threads[event.tid];
      previous = &event;
    }
    ++*thread_count;
    ++class_counts_[event.class_index];
  }
  return true;
}

bool TraceSummary::OnGap(const Gap& gap) {
  ++gaps_;
  lost_ += gap.lost;
  if (gap.process != kAnyProcess) processes_[gap.process].lost += gap.lost;
  return true;
}

uint64_t TraceSummary::ProcessCounts::events() const {
  uint64_t sum = 0;
  for (const auto& [tid, count] : threads) sum += count;
  return sum;
}

uint64_t TraceSummary::EventCount() const {
  return std::accumulate(class_counts_.begin(), class_counts_.end(), uint64_t{0});
}

std::vector<uint32_t> TraceSummary::ShownProcesses() const {
  const std::vector<bool>& selected = selection_.read_options().processes;
  std::vector<uint32_t> shown;
  for (uint32_t index = 0; index < processes_.size(); ++index) {
    if (selected.empty() || selected[index]) shown.push_back(index);
  }
  return shown;
}

void TraceSummary::Show(TextOutput& out) const {
  std::string where = trace_.folder;
  if (trace_.chunks.size() > 1) where += fmt::format(", in {} folders", trace_.chunks.size());
  if (std::ranges::any_of(trace_.chunks, &ctf::Chunk::is_being_written)) {
    where += ", still being recorded";
  }
  ShowFact(out, "Trace", where);
  ShowFact(out, "Recorded",
           fmt::format("{} on {}", FormatWallTime(catalog_.start_time, catalog_),
                       trace_.chunks[0].host));
  ShowFact(out, "Span", FormatDuration(catalog_.end_time - catalog_.start_time));
  ShowFact(out, "Events", std::to_string(EventCount()));
  ShowFact(out, "Lost", gaps_ == 0 ? "0" : fmt::format("{}, in {}", lost_, Counted(gaps_, "gap")));
  ShowFact(out, "Size", FormatSize(trace_.bytes));
  const std::vector<uint32_t> shown = ShownProcesses();
  ShowFact(out, "Processes", std::to_string(shown.size()));
  for (const std::string& notice : catalog_.notices) ShowFact(out, "Notice", notice);
  if (shown.empty()) return;

  out.EndLine();
  out.Append(fmt::format("{:>8} {:>8} {:>12} {:>10}  COMMAND", "PID", "TID", "EVENTS", "LOST"),
             Style::kHeading);
  out.EndLine();
  for (const uint32_t index : std::span(shown).first(std::min(shown.size(), kProcessesShown))) {
    ShowProcess(index, out);
  }
  if (shown.size() > kProcessesShown) {
    out.Line(fmt::format("… and {} more, which --json lists", shown.size() - kProcessesShown));
  }
}

void TraceSummary::ShowProcess(uint32_t index, TextOutput& out) const {
  const ProcessInfo& process = catalog_.processes[index];
  const ProcessCounts& counts = processes_[index];
  const std::string command =
      process.command.empty() ? process.name : fmt::format("{}", fmt::join(process.command, " "));
  out.text() += fmt::format("{:>8} {:>8} {:>12} {:>10}  {}", process.pid, "", counts.events(),
                            counts.lost, Printable(command));
  const bool is_fork = process.origin == ProcessInfo::Origin::kFork;
  out.Append(
      fmt::format("  ({}{})", is_fork ? fmt::format("forked by {}; ", process.parent_pid) : "",
                  ProcessEnding(catalog_, index)),
      process.signal ? Style::kWarning : Style::kQuiet);
  out.EndLine();
  if (counts.threads.size() == 1 && counts.threads.contains(process.pid)) return;
  size_t shown = 0;
  for (const auto& [tid, events] : counts.threads) {
    if (shown++ == kThreadsShown) {
      out.Line(fmt::format("{:>8} … and {}, which --json lists", "",
                           Counted(counts.threads.size() - kThreadsShown, "more thread")));
      break;
    }
    out.text() += fmt::format("{:>8} {:>8} {:>12}", "", tid, events);
    const std::string_view name = catalog_.ThreadName(index, tid);
    out.Line(name.empty() ? "" : fmt::format("{:>15}{}", "", Printable(name)));
  }
}

void TraceSummary::AppendProcessJson(uint32_t index, std::string& out) const {
  constexpr std::string_view kOrigins[] = {"exec", "fork", "attach"};
  const ProcessInfo& process = catalog_.processes[index];
  const auto since_start = [&](uint64_t time) {
    return time - std::min(time, catalog_.start_time);
  };
  out += fmt::format(R"({{"pid":{},"parent_pid":{})", process.pid, process.parent_pid);
  AppendText(out, "name", process.name);
  AppendArray(out, "command", process.command,
              [&](const std::string& word) { AppendJsonString(out, word); });
  AppendText(out, "origin", kOrigins[static_cast<size_t>(process.origin)]);
  AppendNumber(out, "start_time", since_start(process.start_time));
  if (process.end_time) AppendNumber(out, "end_time", since_start(*process.end_time));
  if (process.exit_code) AppendNumber(out, "exit_code", *process.exit_code);
  if (process.signal) AppendNumber(out, "signal", *process.signal);
  AppendNumber(out, "events", processes_[index].events());
  AppendNumber(out, "lost", processes_[index].lost);
  AppendArray(out, "threads", processes_[index].threads, [&](const auto& thread) {
    out += fmt::format(R"({{"tid":{})", thread.first);
    AppendText(out, "name", catalog_.ThreadName(index, thread.first));
    AppendNumber(out, "events", thread.second);
    out += '}';
  });
  out += '}';
}

void TraceSummary::ShowJson(TextOutput& out) const {
  std::string& text = out.text();
  AppendJsonUnsigned(text.append(R"({"events":)"), EventCount());
  AppendNumber(text, "lost", lost_);
  AppendNumber(text, "gaps", gaps_);
  AppendText(text, "start", FormatWallTime(catalog_.start_time, catalog_));
  AppendNumber(text, "duration_ns", catalog_.end_time - catalog_.start_time);
  if (trace_.cut_off_time) {
    AppendNumber(text, "cut_off_time", *trace_.cut_off_time - catalog_.start_time);
  }
  AppendText(text, "host", trace_.chunks[0].host);
  AppendNumber(text, "bytes", trace_.bytes);
  AppendNumber(text, "folders", trace_.chunks.size());
  uint64_t streams = 0;
  for (const ctf::Chunk& chunk : trace_.chunks) streams += chunk.streams.size();
  AppendNumber(text, "streams", streams);
  AppendArray(text, "notices", catalog_.notices,
              [&](const std::string& notice) { AppendJsonString(text, notice); });
  AppendArray(text, "damage", trace_.damage, [&](const ctf::Damage& damage) {
    AppendJsonString(text.append(R"({"file":)"), damage.path);
    AppendNumber(text, "offset", damage.offset);
    AppendText(text, "cause", damage.cause);
    text += '}';
  });
  AppendArray(text, "processes", ShownProcesses(),
              [&](uint32_t index) { AppendProcessJson(index, text); });
  out.Line("}");
}

void TraceSummary::ShowEvents(bool json, TextOutput& out) const {
  std::vector<uint32_t> order;
  for (uint32_t index = 0; index < class_counts_.size(); ++index) {
    if (class_counts_[index] > 0) order.push_back(index);
  }
  std::ranges::sort(order, {},
                    [&](uint32_t index) { return std::pair(~class_counts_[index], index); });
  if (!json) {
    out.Append(fmt::format("{:>12}  NAME", "EVENTS"), Style::kHeading);
    out.EndLine();
  }
  std::string& text = out.text();
  for (const uint32_t index : order) {
    const EventClass& event = catalog_.classes[index];
    if (json) {
      AppendJsonString(text.append(R"({"name":)"), event.Name());
      AppendNumber(text, "events", class_counts_[index]);
      AppendText(text, "signature", event.signature);
      AppendText(text, "module", event.module);
      AppendText(text, "build", event.build);
      AppendText(text, "file", event.file);
      AppendNumber(text, "line", event.line);
      AppendArray(text, "fields", event.fields, [&](const Field& field) {
        AppendJsonString(text.append(R"({"name":)"), field.name);
        AppendText(text, "type", field.type_name);
        text += '}';
      });
      out.Line("}");
      continue;
    }
    text += fmt::format("{:>12}  ", class_counts_[index]);
    out.Append(Printable(event.Name()), Style::kName);
    for (const Field& field : event.fields) {
      text += Printable(fmt::format("{}{}: {}", &field == event.fields.data() ? "  " : ", ",
                                    field.name, field.type_name));
    }
    out.EndLine();
  }
}

}  // namespace weft::analysis
