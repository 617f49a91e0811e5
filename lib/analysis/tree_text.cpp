#include "analysis/tree_text.h"

#include "base/terminal_text.h"
#include "base/units.h"
#include "schema/context_text.h"
#include "schema/value_json.h"
#include "schema/value_text.h"

namespace weft::analysis {
namespace {

constexpr size_t kTimeWidth = 10;
constexpr size_t kMaxIndent = 40;

using Kind = OutlineLine::Kind;

class TreePrinter {
 public:
  TreePrinter(CallOutline::ThreadLog& thread, CallFormatter& formatter, TextOutput& out)
      : thread_(thread.thread),
        log_(thread.log),
        catalog_(formatter.catalog()),
        formatter_(formatter),
        out_(out) {}

  void Print(const SpillFile& spill, uint64_t max_depth, TreeFormat format) {
    for (uint64_t offset = 0; offset < log_.size() && out_.is_open();) {
      if (!open_.empty() && offset == open_.back().end) {
        offset += open_.back().result_size;
        if (open_.back().is_shown) shown_.pop_back();
        open_.pop_back();
        continue;
      }
      OutlineLine line;
      log_.Read(offset, {reinterpret_cast<uint8_t*>(&line), sizeof line});
      if (spill.error()) return;
      const bool is_shown = line.kind != Kind::kPassed;
      const bool is_last = !shown_.empty() && shown_.back().last_child == offset;
      if (is_shown) {
        arguments_.resize(line.arguments_size);
        result_.resize(line.result_size);
        log_.Read(offset + sizeof line, arguments_);
        log_.Read(line.result_offset, result_);
        if (spill.error()) return;
        format == TreeFormat::kText ? PrintText(line, is_last) : PrintJson(line, format);
        shown_.push_back({line.last_child, is_last});
      }
      open_.push_back({line.result_offset, line.result_size, is_shown});
      offset = shown_.size() < max_depth ? offset + sizeof line + line.arguments_size
                                         : line.result_offset;
    }
  }

 private:
  struct Open {
    uint64_t end;
    uint32_t result_size;
    bool is_shown;
  };

  struct Shown {
    uint64_t last_child;
    bool is_last;
  };

  void AppendBranch(bool is_last) {
    std::string& text = out_.text();
    text += "  ";
    if (shown_.empty()) return;
    for (size_t depth = 1; depth < std::min(shown_.size(), kMaxIndent); ++depth) {
      text += shown_[depth].is_last ? "   " : "│  ";
    }
    text += is_last ? "└─ " : "├─ ";
    if (shown_.size() > kMaxIndent) out_.Append(fmt::format("[{}] ", shown_.size()), Style::kQuiet);
  }

  void PrintText(const OutlineLine& line, bool is_last) {
    const CallFacts& facts = line.facts;
    if (line.kind != Kind::kCall && line.kind != Kind::kFoldedCalls) {
      out_.text().append(2 * kTimeWidth, ' ');
    } else if (facts.is_lower_bound && facts.duration == 0) {
      out_.AppendRight("?", kTimeWidth);
      out_.AppendRight("?", kTimeWidth);
    } else {
      out_.AppendRight(MarkedDuration(facts.duration, facts.is_lower_bound, facts.spans_gap),
                       kTimeWidth);
      out_.AppendRight(FormatDuration(facts.self), kTimeWidth);
    }
    AppendBranch(is_last);
    switch (line.kind) {
      case Kind::kFoldedCalls:
        out_.Append(formatter_.Name(facts.function), Style::kName);
        out_.Append(fmt::format(" ×{} more, at most {} each", line.count, FormatDuration(line.max)),
                    Style::kQuiet);
        break;
      case Kind::kFoldedEvents:
        out_.text() += "• " + Printable(catalog_.classes[facts.entry_class].Name());
        out_.Append(fmt::format(" ×{} more", line.count), Style::kQuiet);
        break;
      case Kind::kEvent: {
        const EventClass& event = catalog_.classes[facts.entry_class];
        out_.text() += "• " + Printable(event.Name());
        if (!event.fields.empty() || !event.format.empty()) out_.text() += ' ';
        AppendFieldsText(out_.text(), event, decoded_.Decode(event, arguments_));
        break;
      }
      case Kind::kGap:
        out_.Append(line.count == 0
                        ? "[gap: events may be missing]"
                        : fmt::format("[gap: the process lost {}]", Counted(line.count, "event")),
                    Style::kWarning);
        break;
      default:
        formatter_.AppendCall(out_, facts, arguments_, result_);
    }
    out_.EndLine();
  }

  void AppendEventJson(const CallFacts& facts) {
    const EventClass& event = catalog_.classes[facts.entry_class];
    std::string& text = out_.text();
    AppendJsonUnsigned(text.append(R"({"time":)"), facts.begin - catalog_.start_time);
    AppendJsonString(text.append(R"(,"name":)"), event.Name());
    std::string incomplete;
    AppendFieldsJson(text.append(R"(,"fields":)"), event, decoded_.Decode(event, arguments_),
                     incomplete);
    AppendContextKey(text, event.contexts, arguments_, incomplete);
    AppendIncompleteKey(text, incomplete);
    if (!event.format.empty()) text += fmt::format(R"(,"log_level":{})", event.log_level);
  }

  void PrintJson(const OutlineLine& line, TreeFormat format) {
    if (line.kind == Kind::kCall) {
      formatter_.AppendCallJson(out_.text() += '{', line.facts, arguments_, result_);
    } else if (line.kind == Kind::kEvent && format == TreeFormat::kJsonWithEvents) {
      AppendEventJson(line.facts);
    } else {
      return;
    }
    out_.Line(fmt::format(R"(,"pid":{},"tid":{},"depth":{}}})",
                          catalog_.processes[thread_.process].pid, thread_.tid, shown_.size()));
  }

  const Thread& thread_;
  SpillLog& log_;
  const Catalog& catalog_;
  CallFormatter& formatter_;
  TextOutput& out_;
  std::vector<Open> open_;
  std::vector<Shown> shown_;
  std::vector<uint8_t> arguments_;
  std::vector<uint8_t> result_;
  DecodedEvent decoded_;
};

}  // namespace

void ShowTree(CallOutline::ThreadLog& thread, const SpillFile& spill, uint64_t max_depth,
              TreeFormat format, CallFormatter& formatter, TextOutput& out) {
  if (format == TreeFormat::kText) {
    out.Append(fmt::format("{:>{}}{:>{}}  {}", "TOTAL", kTimeWidth, "SELF", kTimeWidth,
                           formatter.ThreadTitle(thread.thread.process, thread.thread.tid)),
               Style::kHeading);
    out.EndLine();
  }
  TreePrinter(thread, formatter, out).Print(spill, max_depth, format);
}

}  // namespace weft::analysis
