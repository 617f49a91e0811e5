#include "analysis/event_printer.h"

#include "analysis/call_text.h"
#include "analysis/trace_time.h"
#include "base/terminal_text.h"
#include "schema/context_text.h"
#include "schema/value_json.h"
#include "schema/value_text.h"

namespace weft::analysis {
namespace {

constexpr size_t kTimeWidth = 13;

// Leaves its last line open.
void ShowContexts(ContextSet contexts, Bytes body, TextOutput& out) {
  if (const std::string text = ContextsText(contexts, body); !text.empty())
    out.Append("  {" + text + "}", Style::kQuiet);
  for (const std::string& line : StackLines(contexts, body)) {
    out.EndLine();
    out.text().append(kTimeWidth + 4, ' ');
    out.Append("at " + line, Style::kQuiet);
  }
}

}  // namespace

EventPrinter::EventPrinter(const Catalog& catalog, const Selection& selection, bool json,
                           TextOutput& out, std::function<void(std::string_view)> report_gap)
    : catalog_(catalog),
      selection_(selection),
      json_(json),
      out_(out),
      report_gap_(std::move(report_gap)) {
  const CallFormatter formatter(catalog, /*full_names=*/true);
  for (uint32_t index = 0; index < catalog.classes.size(); ++index) {
    const EventClass& event = catalog.classes[index];
    // Overloads and statics share an event name.
    const uint32_t function = formatter.functions().FunctionOf(index);
    const std::string distinct = function != kNone ? formatter.DistinctName(function) : "";
    const bool is_ambiguous = function != kNone && distinct != formatter.Name(function);
    ClassText& text = classes_.emplace_back();
    if (json) {
      text.name = R"(,"name":)";
      AppendJsonString(text.name, event.Name());
      if (!event.format.empty()) text.suffix = fmt::format(R"(,"log_level":{})", event.log_level);
      if (is_ambiguous) {
        AppendJsonString(text.suffix.append(R"(,"signature":)"), event.signature);
        AppendJsonString(text.suffix.append(R"(,"module":)"), event.module);
        AppendJsonString(text.suffix.append(R"(,"file":)"), event.file);
      }
    } else {
      text.name = Printable(event.Name());
      if (is_ambiguous) text.suffix = "  in " + distinct;
    }
  }
}

const std::string& EventPrinter::ThreadText(const Event& event) {
  auto& recent = recent_threads_[static_cast<uint32_t>(event.tid) % std::size(recent_threads_)];
  if (recent.process != event.process || recent.tid != event.tid) {
    const int32_t pid = catalog_.processes[event.process].pid;
    recent = {event.process, event.tid,
              json_ ? fmt::format(R"(,"pid":{},"tid":{},"fields":)", pid, event.tid)
                    : fmt::format("  {}/{}  ", pid, event.tid)};
  }
  return recent.text;
}

bool EventPrinter::OnEvents(std::span<const Event> events) {
  std::string& text = out_.text();
  for (const Event& event : events) {
    if (!selection_.Takes(event)) continue;
    const EventClass& event_class = catalog_.classes[event.class_index];
    const ClassText& parts = classes_[event.class_index];
    const std::span<const Value> fields = decoded_.Decode(event_class, event.body());
    const uint64_t time = event.time - catalog_.start_time;
    if (json_) {
      text += R"({"time":)";
      AppendJsonUnsigned(text, time);
      text.append(parts.name).append(ThreadText(event));
      incomplete_.clear();
      AppendFieldsJson(text, event_class, fields, incomplete_);
      AppendContextKey(text, event_class.contexts, event.body(), incomplete_);
      AppendIncompleteKey(text, incomplete_);
      text.append(parts.suffix) += '}';
    } else {
      AppendSeconds(text, time, kTimeWidth);
      text += ThreadText(event);
      out_.Append(parts.name, Style::kName);
      if (!fields.empty() || !event_class.format.empty()) text += ' ';
      AppendFieldsText(text, event_class, fields);
      if (!parts.suffix.empty()) out_.Append(parts.suffix, Style::kQuiet);
      if (!event_class.contexts.empty()) ShowContexts(event_class.contexts, event.body(), out_);
    }
    out_.EndLine();
  }
  return out_.is_open();
}

bool EventPrinter::OnGap(const Gap& gap) {
  std::string words =
      gap.lost == 0 ? "events may be missing" : Counted(gap.lost, "event") + " lost";
  if (gap.process != kAnyProcess) {
    words += fmt::format(" in process {}", catalog_.processes[gap.process].pid);
  }
  AppendSeconds(words.append(" between "), gap.begin_time - catalog_.start_time);
  AppendSeconds(words.append(" and "), gap.end_time - catalog_.start_time);
  if (json_) {
    out_.Flush();
    if (out_.is_open()) report_gap_(words);
  } else {
    AppendSeconds(out_.text(), gap.begin_time - catalog_.start_time, kTimeWidth);
    out_.Append("  [gap: " + words + "]", Style::kWarning);
    out_.EndLine();
  }
  return out_.is_open();
}

}  // namespace weft::analysis
